"""Cache, batching and progress."""
