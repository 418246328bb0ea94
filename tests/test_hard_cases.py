"""Kinds of fault that users have reported against other HMM libraries."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import markovia as mk

STICKY = [[0.9, 0.1], [0.1, 0.9]]
C = mk.HMM(transitions=[[0.9, 0.1], [0.2, 0.8]], emissions=mk.Categorical([[0.7, 0.3, 0], [0.1, 0.9, 0]]))


def gaussians(means, transitions=STICKY):
    return mk.HMM(transitions=transitions, emissions=mk.Gaussian(means, variances=np.ones(len(means))))


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


def test_a_state_seen_only_at_the_last_step():
    x = np.append(noise(50), 100)
    model = mk.fit(x, init=gaussians([0, 100])).model
    assert_allclose(model.transitions.sum(axis=1), 1)
    assert math.isfinite(model.log_likelihood(x))


def test_an_unused_state_is_reported():
    fit = mk.fit(noise(50), init=gaussians([0, 10_000]))
    assert fit.model.emissions.means[1, 0] == 10_000
    assert math.isfinite(fit.log_likelihood)
    assert fit.unused_states == (1,)
    assert "State 1 is unused" in fit.notes[0]


@pytest.mark.parametrize("form", ["full", "tied"])
@pytest.mark.parametrize("column", [np.zeros_like, lambda x: np.full_like(x, 0.1), lambda x: 3 * x])
def test_full_covariances_with_a_constant_or_repeated_column(form, column):
    x = noise(200, 2)
    fit = mk.fit(
        np.column_stack([x, column(x[:, 0])]), n_states=2, emissions=mk.Gaussian.family(form=form), seed=0
    )
    assert (np.linalg.eigvalsh(fit.model.emissions.covariances) > 0).all()
    assert math.isfinite(fit.log_likelihood)
    assert fit.collapsed_states == (0, 1)


@pytest.mark.parametrize("how", [{"n_states": 2, "seed": 0}, {"init": gaussians([0, 5])}])
def test_the_variance_floor_holds_and_is_reported(how):
    fit = mk.fit(np.append(np.zeros(50), 5 + noise(50)), **how)
    assert 0 < fit.model.emissions.variances[0, 0] < 1e-6
    assert fit.collapsed_states == (0,)
    assert "variance floor" in fit.notes[0]


@pytest.mark.parametrize(
    "how",
    [
        {"n_states": 1},
        {"n_states": 1, "emissions": mk.Gaussian.family(form="full")},
        {"init": gaussians([0], [[1]]), "max_iter": 1},
    ],
)
def test_variance_far_from_zero(how):
    emissions = mk.fit(1e9 + np.tile([-1, 1], 50), **how).model.emissions
    assert emissions.variances.item() == pytest.approx(1, rel=1e-9)


@pytest.mark.parametrize(("mean", "variance"), [(0, 1), (2, 5)])
def test_the_variance_is_taken_about_a_frozen_mean(mean, variance):
    emissions = mk.fit(np.tile([-1, 1], 50), init=gaussians([mean], [[1]]), frozen="means").model.emissions
    assert (emissions.means.item(), emissions.variances.item()) == (mean, pytest.approx(variance))


@pytest.mark.parametrize("smoothing", [1e-6, 1])
def test_tagging_a_word_never_seen(smoothing):
    words, tags = [["the", "dog", "runs"], ["the", "cat", "sleeps"]], [["D", "N", "V"]] * 2
    family = mk.Categorical.family(unknown=True)
    tagger = mk.fit(words, known_states=tags, emissions=family, smoothing=smoothing).model
    assert tagger.viterbi(["the", "fox", "runs"]).labels.tolist() == ["D", "N", "V"]


def test_state_by_state_decoding_scores_its_own_path():
    path = C.posterior_decode([0, 0, 1])
    assert path.states.tolist() == [0, 0, 0]
    assert path.log_prob == pytest.approx(-2.821190904, abs=1e-9)
    assert C.log_likelihood([0, 0, 1]) == pytest.approx(-2.433263417, abs=1e-9)


@pytest.mark.parametrize("symbol", [3, -2, 0.5])
def test_an_unknown_symbol_is_named_with_its_place(symbol):
    with pytest.raises(mk.DataError, match=f"row 1: unknown symbol {symbol}"):
        C.log_likelihood([0, symbol])


def test_an_impossible_sequence():
    assert C.log_likelihood([0, 2, 1]) == -math.inf
    for method in (C.viterbi, C.posterior_decode, C.smooth, C.filter, C.pairwise):
        with pytest.raises(mk.ImpossibleSequenceError, match="step 1 "):
            method([0, 2, 1])
    for table in (C.forward_table, C.backward_table, C.viterbi_table):
        assert not np.isnan(table([0, 2, 1])).any()


@pytest.mark.parametrize("gap", [math.nan, None])
def test_a_missing_value(gap):
    assert gaussians([0, 5]).log_likelihood([0, gap, 5]) == pytest.approx(-4.245788721672628, rel=1e-14)


def test_a_far_outlier():
    assert gaussians([0, 5]).log_likelihood([0, 60, 5]) == pytest.approx(-1518.3578744354375, rel=1e-14)
    assert_allclose(gaussians([0, 5]).smooth([0, 60, 5]).sum(axis=1), 1)


def test_a_state_that_underflows_and_later_matters():
    hmm = gaussians([0, 100], [[0.5, 0.5], [0, 1]])
    assert hmm.log_likelihood([100, 0, 0]) == pytest.approx(-5004.836257141294, rel=1e-14)
    assert hmm.viterbi([100, 0, 0]).states.tolist() == [0, 0, 0]
    assert_allclose(hmm.smooth([100, 0, 0])[:, 0], 1)


@pytest.mark.parametrize("n_states", [2, 3])
def test_units_change_nothing(sp500_returns, n_states):
    fractions, percentages = (mk.fit(sp500_returns * unit, n_states=n_states, seed=0) for unit in (1, 100))
    assert_allclose(fractions.model.transitions, percentages.model.transitions, atol=1e-8)
    assert (
        fractions.model.viterbi(sp500_returns).states == percentages.model.viterbi(100 * sp500_returns).states
    ).all()
    gap = fractions.log_likelihood - percentages.log_likelihood
    assert gap == pytest.approx(len(sp500_returns) * math.log(100), abs=1e-6)


@pytest.mark.parametrize("distance", [1e4, 1e9])
def test_the_floor_does_not_inflate_states_that_lie_far_apart(distance):
    fit = mk.fit(gaussians([0, distance]).sample(2000, seed=0).observations, n_states=2, seed=0)
    assert_allclose(fit.model.emissions.variances, 1, atol=0.15)


def test_a_state_by_state_path_that_is_impossible():
    hmm = mk.HMM(
        start=[0.4, 0.3, 0.3],
        transitions=[[1, 0, 0], [0, 0, 1], [0, 0, 1]],
        emissions=mk.Categorical([[1]] * 3),
    )
    by_state, best = hmm.posterior_decode([0, 0]), hmm.viterbi([0, 0])
    assert (by_state.states.tolist(), by_state.possible) == ([0, 2], False)
    assert (best.states.tolist(), best.possible) == ([0, 0], True)
