"""Emission families, one a file: how a hidden state produces an observation."""
