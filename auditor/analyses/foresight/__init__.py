"""Before a run: which rules these images are too few to settle."""
