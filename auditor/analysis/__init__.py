"""Pure functions: arrays in, figures out."""
