"""The audit's steps: each feeds an analysis from the data, the model and the probes."""
