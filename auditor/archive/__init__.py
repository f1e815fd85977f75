"""Keeping signed bundles for years, in a folder or on S3."""
