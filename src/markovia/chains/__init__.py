"""Chains: how hidden states follow one another."""
