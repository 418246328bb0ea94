"""Weighted sums of products of columns, which is what regressions collect. Columns lie as [column][step]."""

from markovia.engine.compiler import inline, subroutine
from markovia.engine.lanes import Vector, lane_sum, splat
from markovia.engine.memory import Floats, Rows


@inline
def _four(columns: Rows, j: int, last: int, steps: int) -> tuple[Rows, Rows, Rows, Rows]:
    """The columns from j on. The last stands in for those after it."""
    return (
        columns + j * steps,
        columns + min(j + 1, last) * steps,
        columns + min(j + 2, last) * steps,
        columns + min(j + 3, last) * steps,
    )


@inline
def _add(sums: Floats, count: int, a: Vector, b: Vector, c: Vector, d: Vector) -> None:
    sums[0] += lane_sum(a)
    if count > 1:
        sums[1] += lane_sum(b)
    if count > 2:
        sums[2] += lane_sum(c)
    if count > 3:
        sums[3] += lane_sum(d)


@subroutine
def add_products(columns: Rows, count: int, steps: int, factors: Rows, sums: Floats) -> None:
    """Add to `sums[j]` the sum over the steps of `factors` times column j."""
    for j in range(0, count, 4):
        p, q, r, s = _four(columns, j, count - 1, steps)
        a = b = c = d = splat(0.0)
        for t in range(steps):
            factor = factors[t]
            a, b, c, d = a + factor * p[t], b + factor * q[t], c + factor * r[t], d + factor * s[t]
        _add(sums + j, count - j, a, b, c, d)


@subroutine
def add_gram(columns: Rows, count: int, steps: int, weights: Rows, sums: Floats) -> None:
    """Add the weighted product of each pair of columns to the lower triangle of a square. Column 0 is 1.

    A tile of two rows by four keeps eight sums in flight, which hides the latency of each.
    """
    if count % 2:
        add_products(columns, 1, steps, weights, sums)
    for i in range(count % 2, count, 2):
        upper, lower = columns + i * steps, columns + (i + 1) * steps
        for j in range(0, i + 2, 4):
            p, q, r, s = _four(columns, j, i + 1, steps)
            a = b = c = d = e = f = g = h = splat(0.0)
            for t in range(steps):
                u, v = weights[t] * upper[t], weights[t] * lower[t]
                a, b, c, d = a + u * p[t], b + u * q[t], c + u * r[t], d + u * s[t]
                e, f, g, h = e + v * p[t], f + v * q[t], g + v * r[t], h + v * s[t]
            if j <= i:
                _add(sums + (i * count + j), i + 1 - j, a, b, c, d)
            _add(sums + ((i + 1) * count + j), i + 2 - j, e, f, g, h)
