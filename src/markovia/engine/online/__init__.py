"""Inference a step at a time: the forward pass, and the two ways to look back from it."""
