"""Object detectors: one module for each `model.kind` that can be one, and what they share."""
