"""Folder names and cells to the truth about each image."""
