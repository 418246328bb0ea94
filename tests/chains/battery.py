"""What every variant must pass. Each check takes a model, and an oracle that does not use the engine."""

import itertools
import pickle

import numpy as np
from numpy.testing import assert_allclose

import markovia as mk
from tests.reference import lse


def agrees_with_enumeration(hmm, x, log_joint, log_prefix=None, **rows):
    """`log_joint(path)` scores a whole path with `x`. `log_prefix` scores one that has not ended."""
    n, length = hmm.n_states, len(x)
    paths = np.array(list(itertools.product(range(n), repeat=length)))
    joint = np.array([log_joint(path) for path in paths])
    weights, at = np.exp(joint - lse(joint)), paths[:, :, None] == np.arange(n)
    assert_allclose(hmm.log_likelihood(x, **rows), lse(joint), rtol=1e-11)
    assert_allclose(hmm.smooth(x, **rows), np.einsum("p,pti->ti", weights, at), atol=1e-11)
    best = hmm.viterbi(x, **rows)
    assert_allclose([best.log_prob, log_joint(best.states)], joint.max(), rtol=1e-11)
    filtered = hmm.filter(x, **rows)
    for stop in range(1, length + 1):
        prefixes = np.array(list(itertools.product(range(n), repeat=stop)))
        scores = np.array([(log_prefix or log_joint)(path) for path in prefixes])
        expected = np.bincount(prefixes[:, -1], np.exp(scores - lse(scores)), n)
        assert_allclose(filtered[stop - 1], expected, atol=1e-11)
    known, through = [None] * length, paths[:, 1] == best.states[1]
    known[1] = int(best.states[1])
    assert_allclose(hmm.log_likelihood(x, known_states=known, **rows), lse(joint[through]), rtol=1e-11)
    return paths, joint


def agrees_with_expansion(hmm, plain, states, x, **rows):
    """`plain` is an ordinary HMM whose state k stands for the variant's `states[k]`."""
    pooling = np.eye(hmm.n_states)[states]
    assert_allclose(hmm.log_likelihoods(x, **rows), plain.log_likelihoods(x, **rows), rtol=1e-11)
    assert_allclose(hmm.filter(x, **rows), plain.filter(x, **rows) @ pooling, atol=1e-9)
    assert_allclose(hmm.smooth(x, **rows), plain.smooth(x, **rows) @ pooling, atol=1e-9)
    best = hmm.viterbi(x, **rows)
    assert_allclose(best.log_prob, plain.viterbi(x, **rows).log_prob, rtol=1e-11)
    assert_allclose(hmm.log_joint(x, best.states, **rows), best.log_prob, rtol=1e-11)
    ours, theirs = hmm.forecast(x, 7, **rows), plain.forecast(x, 7, **rows)
    assert_allclose(ours.state_probs, theirs.state_probs @ pooling, atol=1e-9)
    assert_allclose(ours.survival, theirs.survival, atol=1e-9)


def reduces_to(hmm, plain, x, **rows):
    agrees_with_expansion(hmm, plain, np.arange(hmm.n_states), x, **rows)


def climbs(start, x, steps=8, **options):
    """Every EM step is monotone, the whole gains, and the figure reported is the model's."""
    fit = mk.fit(x, init=start, max_iter=steps, tol=None, **options)
    assert (np.diff(fit.history) >= -1e-10 * np.abs(fit.history[1:])).all(), np.diff(fit.history)
    assert fit.history[-1] > fit.history[0]
    if options.get("method") != "viterbi":
        rows = {
            name: options[name] for name in ("lengths", "by", "inputs", "known_states") if name in options
        }
        assert_allclose(fit.model.log_likelihood(x, **rows), fit.log_likelihood, rtol=1e-11)
    return fit


def recovers(truth, start, x, error, tolerance, **options):
    """`error(model, truth)` is within the tolerance after a fit, and was not before it."""
    fit = mk.fit(x, init=start, tol=1e-7, **options)
    assert error(fit.model, truth) < tolerance < error(start, truth)
    return fit


def round_trips(hmm, folder, x, **rows):
    hmm.save(folder / "model.json")
    for twin in (mk.load(folder / "model.json"), pickle.loads(pickle.dumps(hmm))):
        assert twin == hmm
        assert twin.dumps() == hmm.dumps()
        assert_allclose(twin.log_likelihood(x, **rows), hmm.log_likelihood(x, **rows), rtol=1e-13)


def samples_as_it_scores(hmm, length, log_probability, **rows):
    """The paths that are drawn have the frequencies that `log_probability(path)` gives them."""
    count, n = 40_000, hmm.n_states
    sample = hmm.sample(length, n_sequences=count, seed=0, **rows)
    whole = sample.states[np.repeat(sample.lengths == length, sample.lengths)].reshape(-1, length)
    shares = np.bincount(np.ravel_multi_index(whole.T, (n,) * length), minlength=n**length) / count
    expected = np.exp([log_probability(np.array(p)) for p in itertools.product(range(n), repeat=length)])
    assert (np.abs(shares - expected) <= 5 * np.sqrt(expected / count) + 1e-4 * (expected > 0)).all()
