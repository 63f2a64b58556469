"""Give meaning to rows and columns of cells, whichever format they came from."""
