"""The record in formats that other tools read. None of them opens the annex."""
