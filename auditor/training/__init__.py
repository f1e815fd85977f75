"""Fitting models: for the demo, the examples and the benchmarks."""
