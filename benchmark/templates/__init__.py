"""The starting points that `benchmark new` writes."""
