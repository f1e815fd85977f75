"""How the model does for each group."""
