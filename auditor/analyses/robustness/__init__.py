"""The model under changes to its pictures that happen in use."""
