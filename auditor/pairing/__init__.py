"""Two audits' answers, matched image by image."""
