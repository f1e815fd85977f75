"""The auditor's own instruments."""
