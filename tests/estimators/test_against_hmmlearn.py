"""Both libraries, on the same script."""

import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import markovia as mk
from markovia import estimators

theirs = pytest.importorskip("hmmlearn.hmm")
pytestmark = pytest.mark.filterwarnings("ignore:::hmmlearn")

LENGTHS = [150, 1, 49, 200]
TYPES = ["diag", "full", "spherical", "tied"]
ATTRIBUTES = ["startprob_", "transmat_", "means_", "covars_", "weights_", "emissionprob_", "lambdas_"]
GAUSSIAN_PRIORS = {"means_prior": 1.0, "means_weight": 3.0, "covars_prior": 0.5, "covars_weight": 6}
MIXTURE_PRIORS = {
    "n_mix": 2,
    "weights_prior": 3.0,
    "means_prior": 1.0,
    "means_weight": 2.0,
    "covars_weight": 4.0,
}
CASES = [
    *(("GaussianHMM", {"covariance_type": kind}) for kind in TYPES),
    *(("GaussianHMM", {"covariance_type": kind, **GAUSSIAN_PRIORS}) for kind in TYPES),
    ("GaussianHMM", {"params": "mc", "covars_prior": 0.0}),
    ("GaussianHMM", {"params": "stm", "startprob_prior": 2.0, "transmat_prior": 1 + 5 * np.eye(3)}),
    ("GaussianHMM", {"transmat_prior": 0.5}),
    *(("GMMHMM", {"covariance_type": kind, "n_mix": 2}) for kind in TYPES),
    *(("GMMHMM", {"covariance_type": kind, "covars_prior": 2.0, **MIXTURE_PRIORS}) for kind in TYPES[::2]),
    *(
        ("GMMHMM", {"covariance_type": kind, "covars_prior": np.eye(3), **MIXTURE_PRIORS})
        for kind in TYPES[1::2]
    ),
    ("GMMHMM", {"n_mix": 2, "params": "tcw"}),
    ("CategoricalHMM", {}),
    ("CategoricalHMM", {"n_features": 6, "emissionprob_prior": 2.0, "implementation": "scaling"}),
    ("MultinomialHMM", {}),
    ("MultinomialHMM", {"n_trials": 8, "params": "e"}),
    ("PoissonHMM", {}),
    ("PoissonHMM", {"n_iter": 500, "tol": 1e-3}),
]


def both(name, **settings):
    return (getattr(library, name)(3, random_state=0, **settings) for library in (estimators, theirs))


def assert_same_inference(ours, peer, x):
    assert ours.score(x, LENGTHS) == pytest.approx(peer.score(x, LENGTHS), abs=1e-8)
    assert_allclose(ours.predict_proba(x, LENGTHS), peer.predict_proba(x, LENGTHS), rtol=0, atol=1e-8)
    for found, expected in zip(ours.score_samples(x), peer.score_samples(x), strict=True):
        assert_allclose(found, expected, rtol=0, atol=1e-8)
    assert ours.decode(x, LENGTHS)[0] == pytest.approx(peer.decode(x, LENGTHS)[0], abs=1e-8)
    paths = [model.predict(x, LENGTHS) for model in (ours, peer)]  # compared by score, as symbols give ties
    scores = [ours.to_hmm().log_joint(x, path, lengths=LENGTHS) for path in paths]
    assert scores[0] == pytest.approx(scores[1], abs=1e-8)
    assert_array_equal(ours.decode(x, algorithm="map")[1], peer.decode(x, algorithm="map")[1])


@pytest.mark.parametrize(("name", "settings"), CASES)
def test_a_seeded_fit_gives_the_same_results(name, settings, rows_for):
    x, (ours, peer) = rows_for(name), both(name, **settings)
    ours.fit(x, LENGTHS), peer.fit(x, LENGTHS)

    assert_allclose(ours.monitor_.history, peer.monitor_.history, rtol=0, atol=1e-8)
    assert (ours.monitor_.iter, ours.n_features) == (peer.monitor_.iter, peer.n_features)
    for attribute in ATTRIBUTES:
        if not hasattr(peer, attribute):
            continue
        expected = getattr(peer, attribute)
        if (name, attribute, settings.get("covariance_type")) == ("GaussianHMM", "covars_", "spherical"):
            expected = expected[:: x.shape[1]]  # theirs repeats each matrix for every column
        assert_allclose(getattr(ours, attribute), expected, rtol=0, atol=1e-8, strict=True, err_msg=attribute)
    assert_same_inference(ours, peer, x)
    assert_same_inference(estimators.from_hmmlearn(peer), peer, x)
    uncounted = 2 * (name == "GMMHMM")  # they count one state's weights
    assert ours.aic(x) == pytest.approx(peer.aic(x) + 2 * uncounted, abs=1e-7)
    assert ours.bic(x) == pytest.approx(peer.bic(x) + np.log(len(x)) * uncounted, abs=1e-7)


@pytest.mark.parametrize("name", sorted({name for name, _ in CASES}))
def test_arguments_and_methods_are_the_same(name):
    ours, peer = getattr(estimators, name), getattr(theirs, name)

    def arguments(kind):
        return [(p.name, p.kind, p.default) for p in inspect.signature(kind).parameters.values()]

    assert arguments(ours) == arguments(peer)
    public = {member for member in dir(peer) if not member.startswith(("_", "set_"))}
    assert public <= set(dir(ours))


def test_a_start_set_by_hand_keeps_its_zeros(rows_for):
    x, models = rows_for("GaussianHMM"), list(both("GaussianHMM", init_params="", n_iter=7, tol=-np.inf))
    for model in models:
        model.startprob_ = [1, 0, 0]
        model.transmat_ = np.array([[0.5, 0.5, 0], [0, 0.5, 0.5], [0.33333, 0, 0.66667]])
        model.means_, model.covars_ = [[0, 0], [2, 0], [4, 4]], np.ones((3, 2))
        model.fit(x, lengths=LENGTHS)
    assert_same_inference(*models, x)
    assert_array_equal(models[0].transmat_ == 0, models[1].transmat_ == 0)
    assert_allclose(models[0].get_stationary_distribution(), models[1].get_stationary_distribution())


def test_what_cannot_be_converted_is_refused(rows_for):
    with pytest.raises(ValueError, match="has no startprob_"):
        estimators.from_hmmlearn(theirs.GaussianHMM(2))
    with pytest.raises(mk.ModelError, match="a dict cannot be converted"):
        estimators.from_hmmlearn({})


class TestWhereTheyAreWrong:
    """Each row of the table in docs/from-hmmlearn.md."""

    def test_map_decoding_returns_a_log_probability(self, rows_for):
        x = rows_for("PoissonHMM")
        ours, peer = (model.fit(x) for model in both("PoissonHMM", algorithm="map"))
        log_prob, states = ours.decode(x)
        assert log_prob == pytest.approx(ours.to_hmm().log_joint(x, states))
        assert peer.decode(x)[0] > 0 > log_prob

    def test_running_out_of_steps_is_not_convergence(self, rows_for):
        ours, peer = (model.fit(rows_for("PoissonHMM")) for model in both("PoissonHMM", n_iter=2))
        assert (ours.monitor_.converged, peer.monitor_.converged) == (False, True)

    def test_set_params_reaches_the_monitor(self, rows_for):
        models = [model.set_params(n_iter=15, tol=-np.inf) for model in both("CategoricalHMM")]
        ours, peer = (model.fit(rows_for("CategoricalHMM")).monitor_.iter for model in models)
        assert ours == 15
        assert peer <= 10

    def test_a_poisson_prior_is_weighed_against_the_states_own_rows(self):
        x, models = np.repeat([[1], [100]], [90, 10], axis=0), []
        for library in (estimators, theirs):
            models.append(
                library.PoissonHMM(2, lambdas_prior=50, lambdas_weight=10, init_params="", n_iter=1)
            )
            models[-1].startprob_, models[-1].transmat_ = [0.5, 0.5], np.full((2, 2), 0.5)
            models[-1].lambdas_ = [[1.0], [100.0]]
        ours, peer = (model.fit(x).lambdas_[1, 0] for model in models)
        assert ours == pytest.approx((1000 + 50) / (10 + 10))
        assert peer > 90

    @pytest.mark.filterwarnings("ignore")
    def test_variances_can_be_fitted_with_the_means_held(self):
        x = np.random.default_rng(0).normal(5, 2, (300, 1))
        ours, peer = (library.GaussianHMM(params="c", n_iter=1).fit(x) for library in (estimators, theirs))
        assert ours.covars_.item() == pytest.approx(x.var(), rel=1e-4)
        assert peer.covars_.item() > 1e6

    @pytest.mark.filterwarnings("ignore")
    def test_an_unvisited_state_keeps_its_parameters(self, rows_for):
        models = list(both("GaussianHMM", init_params="mc", n_iter=1))
        for model in models:
            model.startprob_, model.transmat_ = [0.5, 0.5, 0], [[0.5, 0.5, 0]] * 3
        ours, peer = (model.fit(rows_for("GaussianHMM")) for model in models)
        assert np.isfinite(ours.score(rows_for("GaussianHMM")))
        assert np.isnan(peer.means_[2]).all()

    def test_values_far_from_zero_keep_their_variance(self):
        x = np.random.default_rng(0).normal(1e8, 1, (1000, 1))
        ours, peer = (library.GaussianHMM(n_iter=1).fit(x).covars_.item() for library in (estimators, theirs))
        assert ours == pytest.approx(x.var(), rel=1e-4)
        assert peer != pytest.approx(x.var(), rel=0.01)

    def test_a_state_that_underflows_is_not_lost(self):
        x, scores = np.repeat([[0], [1]], [400, 800], axis=0), []
        for library, implementation in [(estimators, "scaling"), (theirs, "log"), (theirs, "scaling")]:
            model = library.CategoricalHMM(2, implementation=implementation)
            model.startprob_, model.transmat_ = [0.5, 0.5], np.eye(2)
            model.emissionprob_ = [[0.9, 0.1], [0.1, 0.9]]
            scores.append(model.score(x))
        assert scores[0] == pytest.approx(scores[1], abs=1e-8)
        assert scores[2] < scores[1] - 100
