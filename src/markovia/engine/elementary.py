"""Elementary functions of vectors, good to a few units in the last place. Numba has only scalar ones."""

import math

from markovia.engine.compiler import inline
from markovia.engine.lanes import Vector, exponent, mantissa, maximum, minimum, power_of_two, rint, where

INF = math.inf
LN2 = math.log(2)
HALF_LOG_2PI = math.log(2 * math.pi) / 2

# ln 2 in two parts. The first has so few bits that its product with an exponent is exact.
_LN2_HIGH = 0.693145751953125
_LN2_LOW = 1.4286068203094173e-06


@inline
def _exp_near_zero(r: Vector) -> Vector:
    """A Chebyshev fit of (exp(r) - 1) / r on |r| <= ln(2) / 2, in two halves that run side by side."""
    square = r * r
    even = 2.5105217004720745e-08 * square + 2.7557255400206422e-06
    odd = 2.7626371065696354e-07 * square + 2.480150431378554e-05
    even = even * square + 0.00019841269874820627
    odd = odd * square + 0.001388888893251478
    even = even * square + 0.008333333333326136
    odd = odd * square + 0.041666666666573066
    even = even * square + 0.1666666666666667
    odd = odd * square + 0.5000000000000006
    return (odd * r + even * square + 1.0) * r + 1.0


@inline
def exp(x: Vector) -> Vector:
    """exp(x) for x < 709. It is exactly 0 under about -708.7, and for NaN."""
    x = maximum(x, -709.2)
    k = rint(x * (1 / LN2))
    return _exp_near_zero(x - k * _LN2_HIGH - k * _LN2_LOW) * power_of_two(k)


@inline
def split_exp(x: Vector) -> tuple[Vector, Vector]:
    """exp(x) as a positive mantissa and a power of two, which cannot underflow. The power of 0 is -inf."""
    k = rint(x * (1 / LN2))
    remainder = x - k * _LN2_HIGH - k * _LN2_LOW  # NaN for -inf, and rounding noise past 2^53
    return _exp_near_zero(minimum(maximum(remainder, -0.5), 0.5)), k


@inline
def log(x: Vector) -> Vector:
    """log(x) for finite x >= 0, by the series of 2 atanh((m - 1) / (m + 1)) on the mantissa."""
    subnormal = x < 2.0**-1000
    normal = where(subnormal, x * 2.0**100, x)
    m = mantissa(normal)
    high = m > 1.4142135623730951
    k = exponent(normal) + where(high, 1.0, 0.0) - where(subnormal, 100.0, 0.0)
    m = where(high, m * 0.5, m)
    s = (m - 1.0) / (m + 1.0)
    z = s * s
    z2 = z * z
    odd = (((z2 * (2 / 19) + 2 / 15) * z2 + 2 / 11) * z2 + 2 / 7) * z2 + 2 / 3
    even = (((z2 * (2 / 17) + 2 / 13) * z2 + 2 / 9) * z2 + 2 / 5) * z2 + 2.0
    return where(x > 0.0, (odd * z + even) * s + k * LN2, -INF)


@inline
def log_gamma(x: Vector) -> Vector:
    """log Gamma(x) for x > 0, by Stirling's series. Small arguments are first stepped up by ten."""
    small = x < 10.0
    u = where(small, x, 1.0)
    q = u * (u + 9.0)  # the ten factors u (u + 1) ... (u + 9) pair up around this
    steps = where(small, q * (q + 8.0) * (q + 14.0) * (q + 18.0) * (q + 20.0), 1.0)
    x = where(small, x + 10.0, x)
    r = 1.0 / x
    z = r * r
    series = ((z * (1 / 156) - 691 / 360360) * z + 1 / 1188) * z - 1 / 1680
    series = ((series * z + 1 / 1260) * z - 1 / 360) * z + 1 / 12
    return (x - 0.5) * log(x) - x + HALF_LOG_2PI + series * r - log(steps)
