"""One module for each `model.kind`, with the parts that only it needs."""
