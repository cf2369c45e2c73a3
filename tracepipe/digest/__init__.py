"""The digest: what SQL computes for one run. It is typed and cached, and is all that reports on the run need."""
