"""The playground: a page for learning hidden Markov models, and the local server behind it."""
