"""The schema of audit.json and the bundle on disk."""
