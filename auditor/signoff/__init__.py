"""Decisions, the review page and signatures."""
