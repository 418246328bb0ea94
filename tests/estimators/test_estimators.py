import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import markovia as mk
from markovia.estimators import GMMHMM, CategoricalHMM, ConvergenceMonitor, GaussianHMM, MultinomialHMM, hmm

every_kind = pytest.mark.parametrize("name", hmm.__all__)


@every_kind
def test_they_clone_and_pickle(name, rows_for):
    x = rows_for(name)
    model = getattr(hmm, name)(3, random_state=4).fit(x)
    twin = clone(model)
    with pytest.raises(NotFittedError):
        twin.score(x)
    assert twin.fit(x).score(x) == model.score(x) == pickle.loads(pickle.dumps(model)).score(x)


@every_kind
def test_samples_follow_the_model_and_the_seed(name, rows_for):
    x = rows_for(name)
    model = getattr(hmm, name)(3, random_state=4, n_iter=30).fit(x)
    drawn, states = model.sample(20_000, currstate=2)
    assert (drawn.shape, states[0]) == ((20_000, x.shape[1]), 2)
    assert_allclose(drawn.mean(axis=0), x.mean(axis=0), atol=0.3)
    assert_array_equal(model.sample(5, random_state=1)[0], model.sample(5, random_state=1)[0])


@every_kind
def test_missing_values_are_marginalised(name, rows_for):
    x = rows_for(name).astype(float)
    x[::7] = np.nan
    model = getattr(hmm, name)(3, random_state=0, tol=-np.inf).fit(x)
    assert (np.diff(model.monitor_.history) > -1e-3).all()
    assert model.score(x[:-1]) == pytest.approx(model.score(x))  # the last row is a gap


def test_a_search_over_a_pipeline_finds_the_number_of_states(rows_for):
    pipeline = make_pipeline(
        StandardScaler(), GaussianHMM(random_state=1, n_iter=50, startprob_prior=3, transmat_prior=3)
    )
    search = GridSearchCV(pipeline, {"gaussianhmm__n_components": [1, 2, 3]}, cv=TimeSeriesSplit(2))
    x = pd.DataFrame(rows_for("GaussianHMM", 900), columns=["a", "b"])
    assert search.fit(x).best_params_ == {"gaussianhmm__n_components": 3}
    assert search.predict_proba(x).shape == (900, 3)


def test_a_pipeline_passes_lengths_and_targets_are_ignored(rows_for):
    x, targets = rows_for("GaussianHMM"), np.arange(400) % 3
    piped = make_pipeline(GaussianHMM(2, random_state=0)).fit(x, targets, gaussianhmm__lengths=[100, 300])
    assert piped[0].to_hmm() == GaussianHMM(2, random_state=0).fit(x, [100, 300]).to_hmm()
    assert piped.score(x, targets) == piped.score(x) != piped[0].score(x, [1] * 400)


def test_attributes_changed_in_place_take_effect(rows_for):
    x = rows_for("GaussianHMM")
    model = GaussianHMM(3, random_state=0).fit(x)
    before = model.score(x)
    model.covars_ = model.covars_
    assert model.score(x) == before
    model.means_[0] += 5
    assert model.score(x) < before - 10


def test_a_monitor_of_ones_own_stops_the_fit(rows_for, capsys):
    class Impatient(ConvergenceMonitor):
        converged = property(lambda self: self.iter == 3)

    model = GaussianHMM(3, random_state=0, n_iter=50)
    model.monitor_ = Impatient(model.tol, model.n_iter, verbose=True)
    assert len(model.fit(rows_for("GaussianHMM")).monitor_.history) == 3
    assert len(capsys.readouterr().err.splitlines()) == 3


@pytest.mark.parametrize("kind", ["diag", "full", "spherical", "tied"])
def test_a_component_on_a_repeated_value_stays_finite(kind):
    x = np.vstack([np.zeros((50, 2)), np.random.default_rng(0).normal(9, 1, (100, 2))])
    model = GMMHMM(1, 2, covariance_type=kind, random_state=0, n_iter=30).fit(x)
    assert np.isfinite(model.score(x))


def test_one_row_of_symbols_is_a_sequence():
    model = CategoricalHMM(2, random_state=0).fit([[0], [1], [2], [1], [0]])
    assert model.score([[0, 1, 2]]) == model.score([[0], [1], [2]])


@pytest.mark.parametrize(
    ("model", "x", "message"),
    [
        (GaussianHMM(covariance_type="diagonal"), [[0.0], [1.0]], "covariance_type is 'diagonal'"),
        (GaussianHMM(0), [[0.0], [1.0]], "n_components must be"),
        (GaussianHMM(3), [[0.0], [1.0]], "2 observations cannot support 3 states"),
        (GaussianHMM(), [[0.0], [1.0], [np.inf]], "row 2: the value is infinite"),
        (GaussianHMM(), [["a"], ["b"]], "array of numbers"),
        (GaussianHMM(2, transmat_prior=[1, 2, 3]), [[0.0], [1.0]], "transmat_prior has shape"),
        (CategoricalHMM(n_features=2), [[0], [2]], "row 1: unknown symbol 2"),
        (CategoricalHMM(), [[0], [10**12]], "number the symbols from 0"),
        (MultinomialHMM(n_trials=3), [[1, 2], [2, 2]], "row 1: the counts sum to 4"),
        (hmm.PoissonHMM(), [[1], [-2]], "row 1: -2 is not a count"),
    ],
)
def test_bad_input_is_named(model, x, message):
    with pytest.raises(mk.MarkoviaError, match=message):
        model.fit(x)


def test_bad_attributes_are_named_as_the_script_knows_them():
    model = CategoricalHMM(2)
    model.startprob_, model.transmat_, model.emissionprob_ = [1, 0], [[0.5, 0.4], [0, 1]], np.eye(2)
    with pytest.raises(mk.ModelError, match=r"row 0 of transmat_ sums to 0\.9"):
        model.score([[0]])
