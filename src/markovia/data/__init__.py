"""Sequences, tables and files: everything that is not yet a model."""
