"""The gene finder for bacteria, archaea and their viruses, which trains itself on its input."""
