"""The tracker that a training loop calls, and the choice of t* from what it kept."""
