"""Turns stored runs into frozen results. Prints nothing."""
