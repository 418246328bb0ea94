"""Recursions over segments: a sparse lattice (`plan`, `best`, `sums`), and a dense `table` of scores."""
