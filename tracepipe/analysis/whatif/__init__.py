"""What the step would take after a change that the user names."""
