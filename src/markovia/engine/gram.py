"""Weighted sums of products of columns, which is what regressions collect. Columns lie as [column][step]."""

from markovia.engine.compiler import subroutine
from markovia.engine.lanes import lane_sum, splat
from markovia.engine.memory import Floats, Rows


@subroutine
def add_products(columns: Rows, count: int, steps: int, factors: Rows, sums: Floats) -> None:
    """Add to `sums[j]` the sum over the steps of `factors` times column j, four columns at a time."""
    for j in range(0, count, 4):
        last = count - 1
        first, second = columns + j * steps, columns + min(j + 1, last) * steps
        third, fourth = columns + min(j + 2, last) * steps, columns + min(j + 3, last) * steps
        a = b = c = d = splat(0.0)
        for t in range(steps):
            factor = factors[t]
            a, b = a + factor * first[t], b + factor * second[t]
            c, d = c + factor * third[t], d + factor * fourth[t]
        totals = (a, b, c, d)
        for k in range(min(4, count - j)):
            sums[j + k] += lane_sum(totals[k])


@subroutine
def add_gram(columns: Rows, count: int, steps: int, weights: Rows, spare: Rows, sums: Floats) -> None:
    """Add the weighted product of each pair of columns to the lower triangle of a square. Column 0 is 1."""
    add_products(columns, 1, steps, weights, sums)
    for i in range(1, count):
        for t in range(steps):
            spare[t] = weights[t] * columns[i * steps + t]
        add_products(columns, i + 1, steps, spare, sums + i * count)
