"""Whether changing a picture changes the answer. It decides no rule."""
