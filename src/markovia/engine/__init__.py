"""Inference on arrays. `inference` is the way in; `docs/architecture.md` has the map."""
