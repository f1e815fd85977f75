"""Tables of every format to rows, and rows to the images that they list."""
