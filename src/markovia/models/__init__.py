"""Hidden Markov models, their results and their files."""
