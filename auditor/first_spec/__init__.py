"""`auditor init`: a first spec from a model and its data."""
