"""Predicts the step after a change, by walking the graph of what waited for what. docs/what-if.md has the method."""
