"""What an audit measures, a package each. interface.py says what each one declares."""
