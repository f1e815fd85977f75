"""True and predicted boxes, and the file formats that hold them."""
