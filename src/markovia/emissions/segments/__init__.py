"""Families that emit and score a whole segment at once."""
