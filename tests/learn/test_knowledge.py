"""Frozen values, priors, ties and forbidden moves."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize_scalar

import markovia as mk
from markovia import priors
from markovia.learn.em import expect

TRUTH = mk.HMM(
    transitions=[[0.8, 0.2, 0], [0.1, 0.8, 0.1], [0, 0.3, 0.7]],
    emissions=mk.Gaussian([0, 3, 6], variances=[1, 1, 1]),
    state_names="abc",
)
X = TRUTH.sample(1500, seed=0).observations
GUESS = TRUTH.replace(
    transitions=[[0.5, 0.3, 0.2], [0.3, 0.4, 0.3], [0.2, 0.3, 0.5]],
    emissions=mk.Gaussian([0.5, 2.5, 5.0], variances=[2, 2, 2]),
)


@pytest.mark.parametrize("start", [None, "stationary"])
@pytest.mark.parametrize(
    ("frozen", "name", "where", "fewer"),
    [
        ("means", "means", np.s_[:], 3),
        (["emissions"], "variances", np.s_[:], 6),
        ({"means": [False, True, False]}, "means", 1, 1),
        ({"variances": ["a", 2]}, "variances", np.s_[::2], 2),
        ({"transitions": "b"}, "transitions", 1, 2),
        ({"transitions": [("a", "c"), (2, 0)]}, "transitions", ([0, 2], [2, 0]), 2),
        ({"transitions": np.eye(3, dtype=bool)}, "transitions", np.diag_indices(3), 3),
    ],
)
def test_frozen_values_stay_and_the_rest_move(start, frozen, name, where, fewer):
    init = GUESS.replace(start=start)
    fit = mk.fit(X, init=init, frozen=frozen, max_iter=8)
    before, after = (
        (m.chain.parameters() | m.emissions.parameters())[name].values for m in (init, fit.model)
    )
    expected = np.zeros(before.shape, bool)
    expected[where] = True
    assert_array_equal(before == after, expected)
    assert_array_equal(fit.frozen[name], expected)
    assert fit.n_parameters == init.n_parameters - fewer
    assert np.diff(fit.history).min() > -1e-9


def test_leaps_leave_frozen_entries_exact():
    fit = mk.fit(X, chain=GUESS.chain, frozen={"transitions": [(0, 2)], "start": True}, seed=0)
    assert fit.model.transitions[0, 2] == 0.2
    assert_array_equal(fit.model.start, GUESS.start)
    assert np.diff(fit.history).min() > -1e-9


def test_a_frozen_end_leaves_the_rest_of_its_row():
    chain = mk.MarkovChain([[0.4, 0.4], [0.3, 0.3]], end=[0.2, 0.4])
    fit = mk.fit("aaabb", known_states=[0, 0, 0, 1, 1], chain=chain, frozen="end")
    assert_allclose(fit.model.transitions, [[0.8 * 2 / 3, 0.8 / 3], [0, 0.6]])
    assert fit.n_parameters == 1 + 2 + 2


def test_a_sticky_prior_adds_stays():
    sticky = {"transitions": priors.Sticky(6, concentration=2)}
    fit = mk.fit("aabba", known_states=[0, 0, 1, 1, 1], priors=sticky)
    assert_allclose(fit.model.transitions, [[8 / 10, 2 / 10], [1 / 10, 9 / 10]])


def test_a_fit_with_priors_maximises_the_posterior():
    known = {"means": priors.Normal(3, 0.01), "transitions": priors.Sticky(50)}
    fit = mk.fit(X, init=GUESS, priors=known, tol=1e-13)
    model = fit.model

    def cost(mean):
        emissions = model.emissions.replace(means=[mean, *model.emissions.means[1:, 0]])
        return 50 * (mean - 3) ** 2 - model.replace(emissions=emissions).log_likelihood(X)

    assert model.emissions.means[0, 0] == pytest.approx(minimize_scalar(cost, (0, 1)).x, abs=1e-4)
    assert np.diff(fit.history).min() > -1e-9
    assert fit.log_likelihood == pytest.approx(model.log_likelihood(X))


def test_a_prior_for_each_state_keeps_them_in_its_order():
    fit = mk.fit(X, n_states=3, priors={"means": priors.Normal([6, 0, 3], 0.01)}, seed=0)
    assert_allclose(fit.model.emissions.means[:, 0], [6, 0, 3], atol=0.2)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("how", [{"chain": mk.MarkovChain.banded(3)}, {"forbid": [(0, 2), (2, 0)]}])
def test_forbidden_moves_are_never_made_or_counted(how, seed):
    fit = mk.fit(X, n_states=3, seed=seed, **how)
    assert_array_equal(fit.model.transitions == 0, TRUTH.transitions == 0)
    assert fit.log_likelihood > TRUTH.log_likelihood(X)
    assert fit.n_parameters == 2 + 4 + 6


def test_presets():
    onward = mk.MarkovChain.left_to_right(3, skip=1, stay=0.8)
    assert_allclose(onward.transitions, [[0.8, 0.1, 0.1], [0, 0.8, 0.2], [0, 0, 1]])
    assert (onward.start.tolist(), onward.end) == ([1, 0, 0], None)
    assert mk.MarkovChain.left_to_right(2, ends=True).end.tolist() == [0, 0.5]
    assert_allclose(mk.MarkovChain.banded(3, below=0, above=2).transitions[1], [0, 0.5, 0.5])
    assert_allclose(GUESS.chain.forbid([("a", "c")]).transitions[0], [5 / 8, 3 / 8, 0])


@pytest.mark.parametrize(
    "chain",
    [
        GUESS.chain,
        TRUTH.chain.replace(start="stationary"),
        GUESS.chain.replace(transitions=0.9 * GUESS.transitions, end=[0.1] * 3),
    ],
)
def test_the_chains_slopes_agree_with_finite_differences(chain):
    def moved(step):
        changes = {name: p.values + step * direction[name] for name, p in chain.parameters().items()}
        return mk.HMM(chain=chain.with_parameters(changes), emissions=GUESS.emissions)

    direction = {"start": np.array([1, -2, 1]), "end": np.array([1, 0, -1])}
    direction["transitions"] = np.array([[1, -1, 0], [2, -3, 1], [0, 1, -1]])
    if chain.end is not None:
        direction["transitions"] -= np.diag(direction["end"])
    data = mk.fit(X[:20], init=moved(0), max_iter=0).data
    slopes = chain.slopes(expect(data, chain, GUESS.emissions)[1])
    rise = moved(1e-6).log_likelihood(X[:20]) - moved(-1e-6).log_likelihood(X[:20])
    assert sum((slopes[name] * direction[name]).sum() for name in slopes) == pytest.approx(
        rise / 2e-6, rel=1e-6
    )


@pytest.mark.parametrize(
    ("how", "message"),
    [
        (
            {"init": GUESS, "frozen": "mean"},
            "frozen has 'mean', but the parameters are start, transitions, means",
        ),
        ({"init": GUESS, "frozen": {"means": [0.0, 1.0, 2.0]}}, "says where, not what"),
        ({"init": GUESS, "frozen": {"means": [True, False]}}, r"mask for means has shape \(2,\)"),
        ({"init": GUESS, "frozen": {"means": ["z"]}}, "there is no state 'z'"),
        ({"init": GUESS, "frozen": {"means": [(0, 1)]}}, r"has \(0, 1\), but the parameter has shape"),
        ({"n_states": 2, "frozen": "means"}, "give its values in init="),
        ({"n_states": 2, "frozen": "start"}, "init= or chain="),
        ({"n_states": 2, "priors": {"means": priors.Dirichlet(2)}}, "must be a mk.priors.Normal"),
        ({"n_states": 2, "priors": priors.Sticky(2)}, "priors maps names to priors"),
        ({"n_states": 3, "tie": [0, 1]}, "tie is a list of groups"),
        ({"n_states": 3, "tie": [[0, 1], [1, 2]]}, "state 1 more than once"),
        ({"init": GUESS, "tie": [[0, 1]]}, "leave out tie="),
        ({"n_states": 2, "smoothing": -1}, "smoothing must be 0 or more"),
        ({"n_states": 2, "forbid": (0, 1)}, "pairs, but one is 0"),
        ({"n_states": 2, "forbid": [(0, 0), (0, 1)]}, "every move from state 0 is forbidden"),
    ],
)
def test_bad_knowledge_is_named(how, message):
    with pytest.raises(mk.ModelError, match=message):
        mk.fit(X, **how)


@pytest.mark.parametrize("seed", range(3))
def test_tied_states_share_emissions_and_differ_in_what_follows(seed):
    cycle = 0.8 * np.eye(4) + 0.2 * np.roll(np.eye(4), 1, axis=1)
    truth = mk.HMM(transitions=cycle, emissions=mk.Gaussian([0, 4, 0, -4], variances=np.ones(4)))
    x = truth.sample(1500, seed=0).observations
    fit = mk.fit(x, n_states=4, tie=[[0, 2]], seed=seed)
    assert fit.model.emissions.groups.tolist() == [0, 1, 0, 2]
    assert fit.n_parameters == 3 + 12 + 6
    assert fit.log_likelihood > truth.log_likelihood(x)
