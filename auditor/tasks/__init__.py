"""From a model's scores and the truth to outcomes."""
