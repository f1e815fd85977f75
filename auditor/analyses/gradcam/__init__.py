"""Where the network looks. It decides no rule."""
