"""The comparison with the earlier audit's model, image by image."""
