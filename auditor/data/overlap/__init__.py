"""Which audit images the model may have seen, and which are not independent."""
