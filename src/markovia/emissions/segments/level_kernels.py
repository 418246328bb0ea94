"""The kernels of `Levels`, for one column. A segment's moments grow with it, backwards from its end.

`x` has the block's rows, after `lead` earlier ones. `by_state` has each state's mean and two variances, and
`by_count[state][n]` has the log-density's constant for n values, and the precision of their mean.
"""

from markovia.engine.compiler import entry_point, inline
from markovia.engine.memory import FloatArray, pointer

Moments = tuple[int, float, float]  # the count, the sum and the sum of squares, about a pivot


@inline
def _pivot(x: FloatArray, row: int, longest: int) -> float:
    """The latest value. Moments about it keep their digits, however far the level is from 0."""
    for back in range(min(longest, row + 1)):
        if x[row - back] == x[row - back]:
            return x[row - back]
    return 0.0


@inline
def _with(moments: Moments, value: float) -> Moments:
    return (moments[0] + 1, moments[1] + value, moments[2] + value * value) if value == value else moments


@entry_point
def add_scores(
    x: FloatArray, lead: int, longest: int, by_state: FloatArray, by_count: FloatArray, out: FloatArray
) -> None:
    n_states, states = len(by_state) // 3, pointer(by_state)
    for row in range(lead, len(x)):
        pivot, moments = _pivot(x, row, longest), (0, 0.0, 0.0)
        for back in range(min(longest, row + 1)):
            moments = _with(moments, pointer(x)[row - back] - pivot)
            mean = moments[1] / max(moments[0], 1)
            scatter = moments[2] - mean * moments[1]
            for state in range(n_states):
                own = pointer(by_count) + 2 * (state * (longest + 1) + moments[0])
                offset = mean + (pivot - states[3 * state])
                score = own[0] - 0.5 * (scatter / states[3 * state + 2] + own[1] * offset * offset)
                pointer(out)[((row - lead) * n_states + state) * longest + back] += score


@entry_point
def add_sums(
    x: FloatArray,
    lead: int,
    longest: int,
    by_state: FloatArray,
    by_count: FloatArray,
    probs: FloatArray,
    sums: FloatArray,
    levels: FloatArray,
) -> None:
    """`sums[state]`: the level's expected distance from the mean, its square, the values, their residuals."""
    n_states, states = len(by_state) // 3, pointer(by_state)
    for row in range(lead, len(x)):
        pivot, moments = _pivot(x, row, longest), (0, 0.0, 0.0)
        for back in range(min(longest, row + 1)):
            moments = _with(moments, pointer(x)[row - back] - pivot)
            count, mean = moments[0], moments[1] / max(moments[0], 1)
            for state in range(n_states):
                prob = pointer(probs)[((row - lead) * n_states + state) * longest + back]
                if prob == 0:
                    continue
                centre, between, own = states[3 * state], states[3 * state + 1], pointer(sums) + 4 * state
                gain = between * pointer(by_count)[2 * (state * (longest + 1) + count) + 1]
                offset = mean + (pivot - centre)
                doubt = gain * states[3 * state + 2] / count if count else between
                own[0] += prob * gain * offset
                own[1] += prob * ((gain * offset) ** 2 + doubt)
                own[2] += prob * count
                own[3] += prob * (
                    moments[2] - mean * moments[1] + count * (((1 - gain) * offset) ** 2 + doubt)
                )
                pointer(levels)[row - lead] += prob * (centre + gain * offset)
