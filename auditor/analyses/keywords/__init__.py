"""What the model has learned of each class, in words (SaMyNa)."""
