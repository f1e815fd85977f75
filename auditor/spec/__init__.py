"""YAML to a typed spec and policy."""
