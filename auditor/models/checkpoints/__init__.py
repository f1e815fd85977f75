"""Finding and reading the files that hold a model's weights."""
