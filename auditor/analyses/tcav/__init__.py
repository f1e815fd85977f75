"""Whether a concept raises a class's score. It decides no rule."""
