"""Finished tools for the classic applications, each built from the library's public parts."""
