"""Forecasts and imputation."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import markovia as mk

STICKY = np.array([[0.9, 0.1], [0.2, 0.8]])
LEVELS = mk.HMM(transitions=STICKY, emissions=mk.Gaussian([0, 3], variances=[1, 4]), state_names=["lo", "hi"])
WEATHER = LEVELS.replace(emissions=mk.Categorical([[0.9, 0.1], [0.2, 0.8]], symbols=["wet", "dry"]))
PAIRS = LEVELS.replace(
    emissions=mk.Gaussian([[0, 0], [5, 5]], covariances=[[[1, 0.8], [0.8, 1]]] * 2), columns=["a", "b"]
)


def test_a_forecast_is_the_filter_over_missing_rows():
    ahead = LEVELS.forecast([0.0, 4.0, 5.0], 37)
    probs = LEVELS.filter([0.0, 4.0, 5.0] + [None] * 37)[3:]
    assert ahead.state_probs == pytest.approx(probs, abs=1e-14)
    assert ahead.mean == pytest.approx(probs @ [0, 3])
    assert ahead.cdf(1.5) == pytest.approx(probs @ stats.norm.cdf(1.5, [0, 3], [1, 2]))
    assert LEVELS.forecast([9.0], 100_000).state_probs[-1] == pytest.approx([2 / 3, 1 / 3], abs=1e-13)


@pytest.mark.parametrize("unit", [1e-100, 1, 1e100])
def test_quantiles_invert_the_mixture_in_any_units(unit):
    hmm = LEVELS.replace(emissions=mk.Gaussian([0, 3 * unit], variances=[unit**2, 4 * unit**2]))
    ahead, levels = hmm.forecast([4 * unit], 5), [1e-9, 0.3, 0.99]
    below = stats.norm.cdf(ahead.quantiles(levels)[:, :, None] / unit, [0, 3], [1, 2])
    assert np.einsum("tqi,ti->tq", below, ahead.state_probs) == pytest.approx(
        np.tile(levels, (5, 1)), rel=1e-10
    )


def test_quantiles_of_counts_are_counts():
    ahead = LEVELS.replace(emissions=mk.Poisson([0.5, 20])).forecast([25, 0], 4)
    table = ahead.state_probs @ stats.poisson.cdf(np.arange(99), [[0.5], [20]])
    for level in (0.05, 0.7, 0.95):
        assert ahead.quantiles(level).tolist() == (table >= level).argmax(axis=1).tolist()


def test_samples_are_whole_futures():
    ahead = LEVELS.forecast([4.0, 5.0], 3)
    states, values = ahead.sample(40_000, seed=0)
    assert states.mean(axis=0) == pytest.approx(ahead.state_probs[:, 1], abs=0.01)
    assert states[states[:, 1] == 0, 2].mean() == pytest.approx(0.1, abs=0.01)
    assert (values <= ahead.quantiles(0.9)).mean(axis=0) == pytest.approx([0.9] * 3, abs=0.01)


def test_symbols():
    ahead = WEATHER.forecast(["dry", "dry"], 6)
    probs = ahead.state_probs @ WEATHER.emissions.probs
    assert ahead.symbol_probs() == pytest.approx(probs)
    assert ahead.mean.tolist() == ["dry", "dry"] + ["wet"] * 4
    assert set(ahead.sample(20, seed=0).observations.flat) == {"wet", "dry"}
    with pytest.raises(mk.ModelError, match="one column of symbols"):
        LEVELS.forecast([0.0], 1).symbol_probs()


def test_several_sequences_and_columns():
    frame = pd.DataFrame({"id": list("xyxy"), "b": [0, 5, 0, 5.0], "a": [0, 5, np.nan, 5.0]})
    ahead, alone = PAIRS.forecast(frame, 3, by="id"), PAIRS.forecast(np.full((2, 2), 5.0), 3)
    assert ahead.state_probs.index.names == ["id", "step"]
    assert ahead.mean.loc["y"].to_numpy() == pytest.approx(alone.mean)
    assert ahead.quantiles().loc[("y", 2), ("b", 0.95)] == pytest.approx(alone.quantiles()[1, 1, 2])
    futures = ahead.sample(500, seed=0)
    assert futures.observations.shape == (500, 2, 3, 2)
    assert futures.states[:, :, 0].mean(axis=0) == pytest.approx([0.1, 0.8], abs=0.06)
    assert PAIRS.forecast(np.zeros((4, 5, 2)), 3).quantiles([0.1]).shape == (4, 3, 2, 1)


def test_regular_dates_go_on():
    def index(past):
        return LEVELS.forecast(pd.Series(0.0, past), 2).mean.index.astype(str).tolist()

    assert index(pd.to_datetime(["2024-01-31", "2024-02-29", "2024-03-31"])) == ["2024-04-30", "2024-05-31"]
    assert index(pd.period_range("2024Q3", periods=2, freq="Q")) == ["2025Q1", "2025Q2"]
    assert index(pd.to_datetime(["2024-01-01", "2024-01-02", "2024-01-09"])) == ["1", "2"]
    assert index(pd.date_range("2024-01-05", periods=3, freq="-1D")) == ["1", "2"]


def test_a_chain_that_ends():
    hmm = LEVELS.replace(transitions=STICKY / 2, end=[0.5, 0.5])
    ahead = hmm.forecast([4.0], 3000)
    assert ahead.state_probs == pytest.approx(LEVELS.forecast([4.0], 3000).state_probs)
    assert ahead.survival[:3] == pytest.approx([0.5, 0.25, 0.125])
    states, values = hmm.forecast([4.0], 3).sample(20_000, seed=0)
    assert (states >= 0).mean(axis=0) == pytest.approx([0.5, 0.25, 0.125], abs=0.01)
    assert np.array_equal(np.isnan(values), states < 0)
    short = LEVELS.replace(start=[1, 0], transitions=[[0, 1], [0, 0]], end=[0, 1])
    with pytest.raises(mk.DataError, match="certain to end within 1 more"):
        short.forecast([0.0], 2)


@pytest.mark.parametrize(
    "call",
    [
        lambda: LEVELS.forecast([0.0], 0),
        lambda: LEVELS.forecast([0.0], 10**12),
        lambda: LEVELS.forecast([0.0], 2).quantiles([0.5, 95]),
        lambda: LEVELS.forecast([0.0], 2).sample(10**12),
        lambda: LEVELS.forecast([0.0], 2).cdf(np.nan),
        lambda: WEATHER.forecast(["wet"], 2).cdf("snow"),
    ],
)
def test_bad_requests(call):
    with pytest.raises(mk.MarkoviaError):
        call()


def test_imputing_numbers_and_symbols():
    x = np.array([0.1, np.nan, 4.0])
    assert LEVELS.impute(x) == pytest.approx([0.1, LEVELS.smooth(x)[1] @ [0, 3], 4.0])
    assert np.isnan(x[1])
    assert LEVELS.impute([0.1, None, 4]).dtype == float
    assert WEATHER.impute(["dry", "dry", None, "dry"]).tolist() == ["dry"] * 4


def test_imputing_uses_the_rest_of_the_row():
    frame = pd.DataFrame({"id": list("xyx"), "a": [0, 5, 1.0], "b": [0, 5, np.nan]}, index=[9, 8, 7])
    expected = frame[["a", "b"]].fillna(0.8)
    pd.testing.assert_frame_equal(PAIRS.impute(frame, by="id"), expected, atol=1e-3)
