"""Intervals, permutations and samples: arrays in, figures out."""
