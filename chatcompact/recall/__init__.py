"""Bringing back what was folded: when to search, and the search."""
