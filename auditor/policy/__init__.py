"""A record and a policy to a verdict."""
