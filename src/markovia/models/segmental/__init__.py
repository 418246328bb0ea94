"""Models in which a state emits and scores a whole segment. See `docs/segmental.md`."""
