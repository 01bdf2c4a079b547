"""Published results. Each folder here is a results folder like any other."""
