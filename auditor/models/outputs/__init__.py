"""What a model's numbers mean."""
