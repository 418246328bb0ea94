import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import markovia as mk
from tests.chains import battery
from tests.random_models import CHAINS, draw, random_chain, random_hmm


def as_sparse(chain, form=sparse.csr_array):
    return chain.replace(transitions=form(chain.transitions))


@pytest.mark.parametrize("shape", CHAINS)
def test_it_is_the_dense_chain(shape):
    rng = np.random.default_rng(0)
    plain = random_hmm(rng, 7, shape=shape)
    hmm, lengths = plain.replace(chain=as_sparse(plain.chain, sparse.coo_matrix)), [50, 7, 120]
    x = draw(rng, plain, lengths, gaps=0.1)
    battery.reduces_to(hmm, plain, x, lengths=lengths)
    ours, theirs = (
        mk.fit(x, init=m, lengths=lengths, max_iter=4, tol=None, smoothing=0.1) for m in (hmm, plain)
    )
    assert_allclose(ours.history, theirs.history, rtol=1e-11)
    assert_allclose(ours.model.transitions.toarray(), theirs.model.transitions, atol=1e-10)
    assert ours.n_parameters == theirs.n_parameters


@pytest.mark.parametrize("shape", CHAINS)
def test_structure(shape):
    plain = random_chain(np.random.default_rng(0), 6, shape)
    chain = as_sparse(plain)
    assert isinstance(chain, mk.MarkovChain)
    assert (chain.period, chain.forgets()) == (plain.period, plain.forgets())
    assert_allclose(chain.stationary_distributions(), plain.stationary_distributions())
    assert_allclose(chain.dwell_times(), plain.dwell_times())
    assert_allclose(chain.n_step(5).toarray(), plain.n_step(5))
    path = plain.sample(9, seed=0).states
    assert chain.log_probability(path) == pytest.approx(plain.log_probability(path))
    assert chain.replace(transitions=plain.transitions) == plain


def test_the_stationary_distribution_of_a_long_band_with_a_drift():
    chain = mk.MarkovChain.banded(3000, below=1, above=2)
    found = chain.stationary()
    assert_allclose(found @ chain.transitions, found, atol=1e-13)
    assert found[-20:].sum() > 0.999


def test_nothing_square_is_built(tmp_path):
    n = 10_000  # a matrix of bytes would take 100 MB
    small = mk.HMM(
        chain=mk.MarkovChain.banded(9, sparse=True),
        emissions=mk.Gaussian(np.arange(9.0), variances=np.ones(9)),
    )
    mk.fit(small.sample(30, seed=0).observations, init=small, max_iter=2).model.viterbi([0.0])  # compiles
    tracemalloc.start()
    hmm = mk.HMM(
        chain=mk.MarkovChain.banded(n), emissions=mk.Gaussian(np.arange(n * 1.0), variances=np.full(n, 0.1))
    )
    sample = hmm.sample(30, seed=0)
    fit = mk.fit(sample.observations, init=hmm, max_iter=2, frozen="emissions")
    fit.model.save(tmp_path / "model.json")
    again = mk.load(tmp_path / "model.json")
    assert np.abs(again.viterbi(sample.observations).states - sample.states).max() <= 1
    assert again.forecast(sample.observations, 3).sample(2, seed=0).states.shape == (2, 3)
    assert len(again.chain.tables()[1].rows) > n
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 95e6


def test_a_fit_from_a_sparse_chain_alone():
    chain = mk.MarkovChain.banded(4, stay=0.9, sparse=True)
    truth = mk.HMM(chain=chain, emissions=mk.Gaussian([0.0, 3, 6, 9], variances=np.ones(4)))
    x = truth.sample(1500, seed=0).observations
    fit = mk.fit(x, chain=mk.MarkovChain.banded(4, sparse=True), seed=0)
    assert fit.log_likelihood > truth.log_likelihood(x)
    assert fit.model.transitions.nnz == 10


def test_counting_keeps_the_moves_that_were_seen():
    chain = mk.MarkovChain.fit(mk.Sequences(["aab", "abc"]), sparse=True)
    assert_allclose(chain.transitions.toarray(), [[1 / 3, 2 / 3, 0], [0, 0, 1], [0, 0, 1]])
    assert_allclose(chain.forbid([("a", "a")]).transitions.toarray()[0], [0, 1, 0])


def test_a_beam_is_approximate_only_when_narrow():
    emissions = mk.Gaussian(np.arange(300.0), variances=np.full(300, 9.0))
    hmm = mk.HMM(chain=mk.MarkovChain.banded(300, sparse=True), emissions=emissions)
    x = hmm.sample(200, seed=0).observations
    exact = hmm.log_likelihood(x)
    assert hmm.log_likelihood(x, beam=60) == pytest.approx(exact, abs=1e-9)
    assert hmm.log_likelihood(x, beam=1) < exact - 1e-3
    assert hmm.viterbi(x, beam=60).log_prob == pytest.approx(hmm.viterbi(x).log_prob)
    assert_allclose(hmm.smooth(x, beam=60), hmm.smooth(x), atol=1e-9)
    with pytest.raises(mk.ModelError, match="beam"):
        hmm.filter(x, beam=0)


@pytest.mark.parametrize(
    ("transitions", "message"),
    [
        (sparse.csr_array([[0.5, 0.4], [0, 1]]), "row 0 of transitions sums to 0.9"),
        (sparse.csr_array([[1.0, 0], [0, 0]]), "row 1 of transitions sums to 0"),
        (sparse.csr_array([[1.5, -0.5], [0, 1]]), r"transitions\[0, 1\] is -0.5"),
        (sparse.csr_array([[1.0, 0], [np.nan, 1]]), r"transitions\[1, 0\] is nan"),
        (sparse.csr_array([[1.0, 0, 0], [0, 1, 0]]), "shape"),
        (sparse.csr_array((2, 2)), "at least one"),
        ({"shape": [2, 2], "entries": [[0, 2, 1.0]]}, "entry 0 of transitions is not a cell"),
        ({"shape": [2, 2], "entries": [[0, 1]]}, '"entries"'),
        ({"shape": [10**9, 10**9], "entries": [[0, 1, 1.0]]}, "GB"),
    ],
)
def test_bad_matrices(transitions, message):
    with pytest.raises(mk.ModelError, match=message):
        mk.MarkovChain(transitions)


def test_a_dense_chain_that_is_too_large_is_refused_at_once():
    with pytest.raises(mk.ModelError, match=r"GB.*sparse=True"):
        mk.MarkovChain.banded(100_000, sparse=False)
