"""Inference on rows as they arrive. `stream` has what the three kinds share."""
