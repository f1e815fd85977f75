"""A multi-label model is the two-class problem once for each label."""
