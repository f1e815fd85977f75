"""Image files to pixels, and what a file says of itself."""
