"""Functions of vectors that only some families need, good to a few units in the last place."""

import math

from markovia.engine.compiler import inline
from markovia.engine.elementary import LN2
from markovia.engine.lanes import Vector, exponent, power_of_two, splat

# Taylor's coefficients in the square of the angle, highest first. They suffice up to a right angle.
_SINE = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(10, -1, -1))
_COSINE = tuple((-1) ** k / math.factorial(2 * k) for k in range(10, -1, -1))


@inline
def log1p(x: Vector) -> Vector:
    """log(1 + x) for -1 < x < 1e307. With no special cases it is cheaper than `log`."""
    k = exponent(x * 1.4142135623730951 + 1.4142135623730951)
    scale = power_of_two(0.0 - k)
    excess = x * scale + (scale - 1.0)  # of the mantissa over 1; x itself, when that is small
    s = excess / (excess + 2.0)
    z = s * s
    z2 = z * z
    odd = (((z2 * (2 / 19) + 2 / 15) * z2 + 2 / 11) * z2 + 2 / 7) * z2 + 2 / 3
    even = (((z2 * (2 / 17) + 2 / 13) * z2 + 2 / 9) * z2 + 2 / 5) * z2 + 2.0
    return (odd * z + even) * s + k * LN2


@inline
def cos_sin(angle: Vector) -> tuple[Vector, Vector]:
    """The cosine and sine of an angle from -pi to pi, to within 1e-15, from those of its half."""
    half = angle * 0.5
    square, sine, cosine = half * half, splat(_SINE[0]), splat(_COSINE[0])
    for k in range(1, len(_SINE)):
        sine, cosine = sine * square + _SINE[k], cosine * square + _COSINE[k]
    sine *= half
    return 1.0 - 2.0 * sine * sine, 2.0 * sine * cosine
