import numpy as np
import pytest

import markovia as mk

TRUTH = mk.HMM(transitions=[[0.9, 0.1], [0.2, 0.8]], emissions=mk.Gaussian([0, 4], variances=[1, 1]))
X = TRUTH.sample(600, seed=0).observations


@pytest.mark.parametrize(
    ("stationary", "best", "bics"), [(False, 2, (707.122, 708.456)), (True, 3, (703.328, 700.976))]
)
def test_earthquakes(earthquakes, stationary, best, bics):
    found = mk.select(earthquakes, n_states=range(1, 5), emissions="poisson", stationary=stationary, seed=0)
    assert found.best.model.n_states == best
    assert found.table.bic[[2, 3]].tolist() == pytest.approx(bics, abs=1e-3)


@pytest.mark.parametrize("criterion", ["bic", "icl", "cv"])
def test_the_true_number_of_states_is_found(criterion):
    found = mk.select(X, n_states=[3, 1, 2], criterion=criterion, folds=2, restarts=3, seed=0)
    assert found.best is found.fits[2]
    assert found.table.index.tolist() == [1, 2, 3]
    assert found.table["rank"].tolist() == [3, 1, 2]
    assert f"Best by {criterion.upper()}: 2" in repr(found)
    assert not found.notes


def test_each_fit_is_the_one_that_fit_gives():
    found = mk.select(X, n_states=[1, 2], seed=4)
    fit = found.best
    assert fit.model == mk.fit(X, n_states=2, seed=4).model
    assert fit.icl == pytest.approx(7 * np.log(600) - 2 * fit.model.viterbi(X).log_prob)
    assert "more may be better" in found.notes[0]


def held_out(train, test):
    return -0.5 * (np.log(2 * np.pi * train.var()) + (test - train.mean()) ** 2 / train.var()).sum()


def test_cross_validation_holds_out_whole_sequences():
    rows, weights = X.reshape(4, 150), np.array([1, 1, 2, 2])
    found = mk.select(list(rows), n_states=[1], criterion="cv", folds=2, weights=weights)
    even, odd = (np.repeat(rows[k::2], weights[k::2], axis=0) for k in (0, 1))
    assert found.table.cv[1] == pytest.approx(held_out(even, odd) + held_out(odd, even))


def test_cross_validation_within_a_sequence_looks_only_at_the_past():
    expected = sum(held_out(X[:stop], X[stop : stop + 100]) for stop in (300, 400, 500))
    assert mk.select(X, n_states=[1], criterion="cv", folds=3).table.cv[1] == pytest.approx(expected)


def test_a_collapsed_fit_ranks_last():
    found = mk.select(np.append(np.zeros(50), 5 + X[:50] / 4), n_states=[1, 2], seed=0)
    assert found.table.bic[2] < found.table.bic[1]
    assert found.best is found.fits[1]
    assert "variance floor" in found.notes[0]


def test_more_states_than_rows_are_left_out():
    found = mk.select([1, 5, 2], n_states=range(1, 7), emissions="poisson", seed=0)
    assert list(found.fits) == [1, 2, 3]
    assert "3 observations cannot support 4 states" in found.notes[0]
    assert "11 free parameters, but the data have only 3 values" in found.fits[3].notes[-1]


def test_a_chains_zeros_are_not_counted():
    found = mk.select(X, n_states=[2, 3], chain=mk.MarkovChain.left_to_right, restarts=1, max_iter=2, seed=0)
    assert found.table.n_parameters.tolist() == [1 + 4, 2 + 6]


@pytest.mark.parametrize(
    ("x", "how", "message"),
    [
        (X, {"n_states": 3}, r"such as range\(1, 7\)"),
        (X, {"n_states": []}, "n_states is empty"),
        (X, {"n_states": [0, 1]}, "from 1 up"),
        (X, {"criterion": "BIC"}, "one of bic, aic, icl, cv"),
        (X, {"chain": TRUTH.chain}, "as a function"),
        (X, {"init": TRUTH}, "one number of states"),
        (X[:6], {"criterion": "cv"}, "6 rows are too few"),
        (X[:2], {"n_states": [3]}, "2 observations cannot support 3 states"),
        ("ab" * 10 + "c", {"criterion": "cv", "n_states": [1]}, "smoothing"),
    ],
)
def test_bad_requests_are_named(x, how, message):
    with pytest.raises(mk.MarkoviaError, match=message):
        mk.select(x, **how)
