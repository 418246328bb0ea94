"""Recursions that visit only the nodes that are alive: for beams, and for scores that are mostly -inf.

The routes pay for every edge at every step. Here each live node is a token, and only its edges are followed,
one at a time and in logs. A beam drops the tokens that fall too far behind their step's best, which is
approximate. Without one, only what is impossible is dropped, which is exact.
"""
