"""A small biased model to try the product on."""
