"""Folders, tables and image files to one dataset type."""
