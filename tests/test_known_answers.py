"""Published and hand-computed answers. Likelihoods are matched from both sides."""

import math

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import markovia as mk


def test_two_state_chain():
    chain = mk.MarkovChain([[0.9, 0.1], [0.2, 0.8]], start=[0.5, 0.5])
    assert chain.probability([0, 1, 0]) == pytest.approx(0.01)
    assert_allclose(chain.stationary(), [2 / 3, 1 / 3])


def test_three_state_chain():
    chain = mk.MarkovChain([[0.7, 0.2, 0.1], [0.1, 0.8, 0.1], [0.3, 0.2, 0.5]])
    assert_allclose(chain.stationary(), [1 / 3, 1 / 2, 1 / 6])


def test_two_coins():
    coins = mk.Categorical([[0.6, 0.4], [0.9, 0.1]], symbols="HT")
    hmm = mk.HMM(start=[0.6, 0.4], transitions=[[0.7, 0.3], [0.3, 0.7]], emissions=coins)
    assert_allclose(np.exp(hmm.forward_table("HTH")), [[0.36, 0.36], [0.144, 0.036], [0.06696, 0.06156]])
    assert hmm.log_likelihood("HTH") == pytest.approx(math.log(0.12852), rel=1e-13)


def test_weather():
    emissions = mk.Categorical([[0.9, 0.1], [0.2, 0.8]])
    hmm = mk.HMM(start=[0.5, 0.5], transitions=[[0.7, 0.3], [0.4, 0.6]], emissions=emissions)
    assert_allclose(np.exp(hmm.viterbi_table([0, 1, 0])), [[0.45, 0.1], [0.0315, 0.108], [0.03888, 0.01296]])
    assert hmm.viterbi([0, 1, 0]).states.tolist() == [0, 1, 0]


def test_counting():
    chain = mk.MarkovChain.fit([0, 0, 1, 1, 0])
    assert_allclose(chain.transitions, 0.5)
    assert chain.start.tolist() == [1, 0]


def test_splice_site():
    """Eddy (2004), "What is a hidden Markov model?"."""
    hmm = mk.HMM(
        start=[1, 0, 0],
        transitions=[[0.9, 0.1, 0], [0, 0, 1], [0, 0, 0.9]],
        end=[0, 0, 0.1],
        emissions=mk.Categorical([[0.25] * 4, [0.05, 0, 0.95, 0], [0.4, 0.1, 0.1, 0.4]], symbols="ACGT"),
        state_names=["exon", "site", "intron"],
    )
    dna = "CTTCATGTGAAAGCAGACGTAAGTCA"
    path = hmm.viterbi(dna)
    assert hmm.log_likelihood(dna) == pytest.approx(-40.447426158, abs=1e-9)
    assert path.labels.tolist() == ["exon"] * 18 + ["site"] + ["intron"] * 7
    assert path.log_prob == pytest.approx(-41.2197, abs=5e-5)
    assert hmm.smooth(dna)[18, 1] == pytest.approx(0.462, abs=5e-4)


@pytest.mark.parametrize(
    ("n_states", "stationary", "expected"),
    [(2, False, -341.8787), (3, False, -328.5275), (2, True, -342.3183), (3, True, -329.4603)],
)
def test_earthquakes(earthquakes, n_states, stationary, expected):
    fit = mk.fit(earthquakes, n_states=n_states, emissions="poisson", stationary=stationary, seed=0)
    assert fit.log_likelihood == pytest.approx(expected, abs=1e-4)


def test_earthquake_rates_and_criteria(earthquakes):
    fit = mk.fit(earthquakes, n_states=3, emissions="poisson", seed=0)
    assert_allclose(fit.model.emissions.rates[:, 0], [13.134, 19.713, 29.710], atol=1e-3)
    assert (fit.aic, fit.bic) == pytest.approx((679.055, 708.456), abs=1e-3)


@pytest.mark.parametrize(("n_states", "expected"), [(2, -1092.399), (3, -1050.326)])
def test_geyser(data_dir, n_states, expected):
    fit = mk.fit(pd.read_csv(data_dir / "textbook/geyser.csv")["waiting"], n_states=n_states, seed=0)
    assert fit.log_likelihood == pytest.approx(expected, abs=1e-3)
    assert not fit.collapsed_states


@pytest.mark.parametrize(("n_states", "expected"), [(2, -7131.654), (3, -6900.738)])
def test_sp500(sp500_returns, n_states, expected):
    fit = mk.fit(100 * sp500_returns, n_states=n_states, emissions="gaussian", seed=0)
    assert fit.log_likelihood == pytest.approx(expected, abs=1e-3)


def test_response_times(data_dir):
    fit = mk.fit(pd.read_csv(data_dir / "textbook/speed.csv")["rt"], n_states=2, seed=0)
    assert fit.log_likelihood == pytest.approx(-88.73, abs=5e-3)
    assert_allclose(fit.model.emissions.means[:, 0], [5.510, 6.385], atol=1e-3)
