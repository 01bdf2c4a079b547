"""Carrying out runs: one run in a worker, and a study over many workers."""
