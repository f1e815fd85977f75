"""A record to HTML, PDF and exports."""
