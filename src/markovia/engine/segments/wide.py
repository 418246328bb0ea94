"""Single numbers as a mantissa and a power of two, which neither underflow nor lose digits as logs do.

Both parts are floats, and zero has the power -inf. In memory the two lie side by side.
"""

import numpy as np

from markovia.data.parameters import Array
from markovia.engine.compiler import inline
from markovia.engine.elementary import INF, LN2, split_exp
from markovia.engine.lanes import exponent, first_lane, mantissa, power_of_two, splat
from markovia.engine.memory import Floats

Wide = tuple[float, float]

ZERO = (1.0, -INF)
ONE = (1.0, 0.0)


@inline
def read(values: Floats, at: int) -> Wide:
    return values[2 * at], values[2 * at + 1]


@inline
def write(values: Floats, at: int, value: Wide) -> None:
    values[2 * at], values[2 * at + 1] = value


@inline
def from_log(x: float) -> Wide:
    fraction, power = split_exp(splat(x))
    return first_lane(fraction), first_lane(power)


@inline
def times(a: Wide, b: Wide) -> Wide:
    return a[0] * b[0], a[1] + b[1]


@inline
def in_units(a: Wide, power: float) -> float:
    """a / 2^power, for a power that is not far below a's own. It is 0 if a is."""
    return a[0] * first_lane(power_of_two(a[1] - power))


@inline
def plus(a: Wide, b: Wide) -> Wide:
    top = max(a[1], b[1])
    return in_units(a, top) + in_units(b, top), top


@inline
def normal(a: Wide) -> Wide:
    """The same number with a mantissa from 1 to 2, so that long products stay in range."""
    return first_lane(mantissa(a[0])), a[1] + first_lane(exponent(a[0]))


@inline
def share(part: Wide, whole: Wide) -> float:
    return in_units(part, whole[1]) / whole[0]


def zeros(count: int) -> Array:
    values = np.ones(2 * count)
    values[1::2] = -INF
    return values


def split_logs(logs: Array) -> Array:
    powers = np.rint(logs / LN2)
    rest = np.subtract(logs, powers * LN2, out=np.zeros(len(logs)), where=logs > -INF)
    return np.column_stack([np.exp(rest), powers]).ravel()


def to_logs(values: Array) -> Array:
    with np.errstate(divide="ignore"):
        return np.log(values[::2]) + values[1::2] * LN2
