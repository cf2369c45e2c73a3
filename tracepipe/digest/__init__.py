"""What SQL makes of one run: typed, cached, and all that a question about the run needs."""
