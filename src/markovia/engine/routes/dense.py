"""Products with a dense transition matrix, blocked so that four results stay in registers."""

import numpy as np
from numpy.typing import NDArray

from markovia.engine.compiler import inline, subroutine
from markovia.engine.elementary import INF
from markovia.engine.lanes import LANES, Vector, lane_sum, maximum, splat
from markovia.engine.layout import Chain
from markovia.engine.memory import Floats, Rows, as_floats, as_rows

PANEL = 4

# Where an operand of result o and term k lies: o // PANEL, k and o % PANEL times these.
Strides = tuple[int, int, int]


def panels(matrix: NDArray[np.float64], across: bool, padding: float) -> NDArray[np.float64]:
    """Lay out a matrix in the order in which `multiply` reads it."""
    n_states = len(matrix)
    width = PANEL * LANES if across else PANEL
    padded = np.full((n_states, -(-n_states // width) * width), padding)
    padded[:, :n_states] = matrix
    return padded.reshape(n_states, -1, width).transpose(1, 0, 2).ravel()


@inline
def _add_term(result: Vector, a: Vector, b: float, max_plus: bool) -> Vector:
    return maximum(a + b, result) if max_plus else result + a * b


@inline
def _product(
    out: Rows,
    n_out: int,
    n_terms: int,
    vectors: Rows,
    by: Strides,
    scalars: Floats,
    at: Strides,
    max_plus: bool,
    onto: bool,
) -> None:
    zero = splat(-INF if max_plus else 0.0)
    for panel in range(n_out // PANEL):
        v, s, o = vectors + panel * by[0], scalars + panel * at[0], out + panel * PANEL
        a, b, c, d = (o[0], o[1], o[2], o[3]) if onto else (zero, zero, zero, zero)
        for _ in range(n_terms):
            a = _add_term(a, v[0], s[0], max_plus)
            b = _add_term(b, v[by[2]], s[at[2]], max_plus)
            c = _add_term(c, v[2 * by[2]], s[2 * at[2]], max_plus)
            d = _add_term(d, v[3 * by[2]], s[3 * at[2]], max_plus)
            v, s = v + by[1], s + at[1]
        o[0], o[1], o[2], o[3] = a, b, c, d
    panel = n_out // PANEL
    for place in range(n_out - panel * PANEL):
        v, s = vectors + (panel * by[0] + place * by[2]), scalars + (panel * at[0] + place * at[2])
        a = out[panel * PANEL + place] if onto else zero
        for k in range(n_terms):
            a = _add_term(a, v[k * by[1]], s[k * at[1]], max_plus)
        out[panel * PANEL + place] = a


@inline
def multiply(chain: Chain, values: Rows, matrix: Floats, out: Rows, max_plus: bool) -> None:
    """out[j] = the sum over i of values[i] * matrix[i, j], or the largest values[i] + matrix[i, j]."""
    n = chain.n_nodes
    packed, shared = (PANEL * n, PANEL, 1), (0, 1, 0)
    if chain.across:
        _product(out, chain.rows, n, as_rows(matrix), packed, as_floats(values), shared, max_plus, False)
    else:
        _product(out, n, n, values, shared, matrix, packed, max_plus, False)


@subroutine
def add_outer_across(chain: Chain, left: Rows, right: Rows, steps: int, sums: Floats) -> None:
    """sums[r][i] += the sum over t of left[t][state i] * right[r][t], where `left` lies on the tape."""
    n = chain.n_nodes
    for r in range(chain.rows):
        at = (PANEL, chain.stride * LANES, 1)
        _product(
            as_rows(sums) + r * n, n, steps, right + r * steps, (0, 1, 0), as_floats(left), at, False, True
        )


@subroutine
def add_outer_in_lanes(n: int, left: Rows, right: Rows, steps: int, sums: Floats) -> None:
    """sums[i][j] += the sum over t and the lanes of left[i][t] * right[j][t], for even n."""
    for i in range(0, n, 2):
        upper, lower = left + i * steps, left + (i + 1) * steps
        for j in range(0, n, 2):
            first, second = right + j * steps, right + (j + 1) * steps
            a = b = c = d = splat(0.0)
            for t in range(steps):
                a += upper[t] * first[t]
                b += upper[t] * second[t]
                c += lower[t] * first[t]
                d += lower[t] * second[t]
            corner = sums + (i * n + j)
            corner[0] += lane_sum(a)
            corner[1] += lane_sum(b)
            corner[n] += lane_sum(c)
            corner[n + 1] += lane_sum(d)
