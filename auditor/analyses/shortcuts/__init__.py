"""What goes with the model's answers, and how much."""
