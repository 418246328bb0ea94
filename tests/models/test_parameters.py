import numpy as np
import pytest

import markovia as mk

MOVES = [[0.8, 0.2], [0.3, 0.7]]
COUNTS = mk.Poisson([1, 4])


def hmm(**changes):
    return mk.HMM(**{"transitions": MOVES, "emissions": COUNTS, **changes})


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: hmm(transitions=[[0.8, 0.2], [0.3, 0.6]]), "row 1 of transitions sums to 0.9,"),
        (lambda: hmm(transitions=[[1.2, -0.2], [0.3, 0.7]]), r"transitions\[0, 1\] is -0.2"),
        (lambda: hmm(transitions=[[1, np.nan], [0.3, 0.7]]), r"transitions\[0, 1\] is nan"),
        (lambda: hmm(transitions=[[1], [0.3, 0.7]]), "rows of equal length"),
        (lambda: hmm(transitions=[[0.5, 0.5]]), r"shape \(1, 2\)"),
        (lambda: hmm(start=[0.5, 0.6]), "start sums to 1.1"),
        (lambda: hmm(start=[1]), r"start has shape \(1,\)"),
        (lambda: hmm(start="steady"), "start must hold numbers"),
        (lambda: hmm(end=[0.1, 0]), "row 0 of transitions plus end sums to 1.1"),
        (lambda: hmm(state_names=["a"]), "1 entries, but there are 2 states"),
        (lambda: hmm(state_names=["a", "a"]), "'a' more than once"),
        (lambda: hmm(columns=["a", "b"]), "columns has 2 entries"),
        (lambda: hmm(emissions=mk.Poisson([1])), "2 states, but the emissions have 1"),
        (lambda: hmm(emissions=MOVES), "emissions must be"),
        (lambda: hmm(chain=mk.MarkovChain(MOVES)), "either chain="),
        (lambda: mk.Categorical([[0.5, 0.4]]), "row 0 of probs sums to 0.9"),
        (lambda: mk.Categorical([[0.5, 0.5]], symbols=["a", None]), "missing value"),
        (lambda: mk.Poisson([1, -1]), r"rates\[1\] is -1"),
        (lambda: mk.Gaussian([0, 1]), "either variances="),
        (lambda: mk.Gaussian([0, 1], variances=[1, 0]), r"variances\[1\] is 0"),
        (lambda: mk.Gaussian([0, 1], variances=[1, 1, 1]), r"variances has shape \(3,\)"),
        (lambda: mk.Gaussian([0, 1], variances=[1, 2], form="tied"), "tied states"),
        (lambda: mk.Gaussian([[0, 1]], variances=[[1, 2]], form="spherical"), "spherical state"),
        (lambda: mk.Gaussian([0], variances=[1], form="full"), "form is 'full'"),
        (lambda: mk.Gaussian([[0, 1]], covariances=[[[1, 2], [2, 1]]]), r"covariances\[0\] is not positive"),
        (lambda: mk.Gaussian([[0, 1]], covariances=[[[1, 0.5], [0, 1]]]), "symmetric"),
        (lambda: mk.GaussianMixture([[1.0]], [[0, 1]], variances=[[1, 1]]), "weights has shape"),
    ],
)
def test_bad_parameters_are_named(build, message):
    with pytest.raises(mk.ModelError, match=message):
        build()


def test_models_cannot_be_changed():
    transitions = np.array(MOVES)
    model = hmm(transitions=transitions)
    transitions[0] = 0
    assert model.transitions.tolist() == MOVES
    with pytest.raises(ValueError, match="read-only"):
        model.transitions[0, 0] = 1
    with pytest.raises(AttributeError, match="replace"):
        model.start = [1, 0]
    assert model.replace(start=[1, 0]).start.tolist() == [1, 0]


def test_float32_parameters_are_accepted():
    model = hmm(transitions=np.float32(MOVES))
    assert np.abs(model.transitions.sum(axis=1) - 1).max() < 1e-15


def test_samples_repeat_with_their_seed_and_use_symbols():
    model = hmm(emissions=mk.Categorical(np.eye(2), symbols=["wet", "dry"]), state_names=["wet", "dry"])
    sample = model.sample(100, seed=0)
    assert sample.observations.tolist() == sample.labels.tolist()
    assert sample.states.tolist() == model.sample(100, seed=0).states.tolist()
    assert sample.states.tolist() != model.sample(100, seed=1).states.tolist()
