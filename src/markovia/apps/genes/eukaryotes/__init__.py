"""Genes with introns: a semi-Markov model of both strands, trained on annotated genes."""
