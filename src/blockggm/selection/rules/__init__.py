"""One file for each way to choose a graph."""
