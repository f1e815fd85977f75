"""Boxes around the objects in each image."""
