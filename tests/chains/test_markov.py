import numpy as np
import pytest
from numpy.testing import assert_allclose

import markovia as mk

WEATHER = mk.MarkovChain([[0.9, 0.1], [0.2, 0.8]], start=[0.25, 0.75], state_names=["sun", "rain"])
REDUCIBLE = mk.MarkovChain([[1, 0, 0, 0], [0.2, 0.5, 0.3, 0], [0, 0, 0.5, 0.5], [0, 0, 1, 0]])


def test_paths_by_name_or_index_and_several_at_once():
    assert WEATHER.probability(["rain", "sun", "sun"]) == pytest.approx(0.75 * 0.2 * 0.9)
    assert WEATHER.probability([1, 0, 0, 0], lengths=[3, 1]) == pytest.approx(0.75 * 0.2 * 0.9 * 0.25)
    assert REDUCIBLE.log_probability([0, 1]) == -np.inf
    with pytest.raises(mk.DataError, match="row 1: unknown state 'snow'"):
        WEATHER.probability(["sun", "snow"])


def test_n_step():
    for steps in (0, 1, 6):
        assert_allclose(WEATHER.n_step(steps), np.linalg.matrix_power(WEATHER.transitions, steps))
    assert_allclose(WEATHER.n_step(10**30), [WEATHER.stationary()] * 2)


def test_dwell_times():
    assert_allclose(REDUCIBLE.dwell_times(), [np.inf, 2, 2, 1])
    assert_allclose(mk.MarkovChain([[0.75]], end=[0.25]).dwell_times(), [4])


def test_a_reducible_chain_names_its_classes():
    assert_allclose(REDUCIBLE.stationary_distributions(), [[1, 0, 0, 0], [0, 0, 2 / 3, 1 / 3]])
    with pytest.raises(mk.ModelError, match=r"reducible.*\(0; 2, 3\)"):
        REDUCIBLE.stationary()
    assert mk.MarkovChain([[0.5, 0.5], [0, 1]]).stationary().tolist() == [0, 1]


def test_a_periodic_chain():
    chain = mk.MarkovChain([[0, 1, 0], [0.5, 0, 0.5], [0, 1, 0]])
    assert_allclose(chain.stationary(), [0.25, 0.5, 0.25])
    assert (chain.period, mk.MarkovChain(np.roll(np.eye(5), 1, 1)).period, WEATHER.period) == (2, 5, 1)


def test_stationary_for_states_that_are_almost_never_left():
    assert_allclose(mk.MarkovChain([[1, 1e-200], [3e-200, 1]]).stationary(), [0.75, 0.25])


def test_counting_recovers_what_sampling_drew():
    walk = WEATHER.sample(50, n_sequences=4000, seed=0)
    found = mk.MarkovChain.fit(walk.labels, lengths=walk.lengths)
    assert found.state_names == ("rain", "sun")
    assert_allclose(found.transitions[::-1, ::-1], WEATHER.transitions, atol=0.005)
    assert_allclose(found.start[::-1], WEATHER.start, atol=0.02)


def test_counting_skips_the_joins_and_can_smooth():
    paths = mk.Sequences(["aab", "ba"])
    assert_allclose(mk.MarkovChain.fit(paths).transitions, [[0.5, 0.5], [1, 0]])
    assert_allclose(mk.MarkovChain.fit(paths, smoothing=1).transitions, [[0.5, 0.5], [2 / 3, 1 / 3]])


def test_sampling_stops_by_itself():
    chain = mk.MarkovChain([[0.5, 0.5], [0, 0.999]], start=[1, 0], end=[0, 0.001])
    walk = chain.sample(n_sequences=3000, seed=0)
    assert walk.lengths.mean() == pytest.approx(1002, rel=0.06)
    assert np.isfinite(chain.log_probability(walk.states, lengths=walk.lengths))
    assert chain.sample(5, n_sequences=50, seed=0).lengths.max() == 5


def test_a_chain_that_may_never_end_needs_a_length():
    for chain in (WEATHER, mk.MarkovChain([[0.5, 0.25], [0, 1]], end=[0.25, 0])):
        with pytest.raises(mk.ModelError, match="n_steps"):
            chain.sample()
