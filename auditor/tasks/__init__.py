"""A task turns the truth and a model's outputs into problems, which are all that analyses see."""
