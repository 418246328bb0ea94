import multiprocessing
import signal
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import markovia as mk
from markovia.engine import threads
from tests.random_models import draw, random_hmm

RNG = np.random.default_rng(0)
HMM = random_hmm(RNG, 6)
LENGTHS = [90_000, *RNG.integers(1, 200, 300)]
X = draw(RNG, HMM, LENGTHS)


def everything():
    step = mk.fit(X, init=HMM, lengths=LENGTHS, max_iter=1).model
    arrays = [HMM.log_likelihoods(X, lengths=LENGTHS), HMM.smooth(X, lengths=LENGTHS), step.transitions]
    return [
        array.tobytes() for array in [*arrays, HMM.viterbi(X, lengths=LENGTHS).states, step.emissions.means]
    ]


def test_the_number_of_threads_changes_no_bit(monkeypatch):
    monkeypatch.setenv("MARKOVIA_THREADS", "1")
    expected = everything()
    for count in ("2", "7"):
        monkeypatch.setenv("MARKOVIA_THREADS", count)
        assert everything() == expected


def test_a_bad_thread_count_is_named(monkeypatch):
    monkeypatch.setenv("MARKOVIA_THREADS", "many")
    with pytest.raises(mk.MarkoviaError, match="MARKOVIA_THREADS"):
        everything()


def test_calls_from_several_threads():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: everything(), range(4))) == [everything()] * 4


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_child_gets_threads_of_its_own(monkeypatch):
    monkeypatch.setattr(threads, "LONG_JOB", 0)  # so that only the pool's threads work
    expected = everything()
    child = multiprocessing.get_context("fork").Process(
        target=lambda: exit(everything() != expected), daemon=True
    )
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # about forking with threads
        child.start()
    child.join(120)
    assert child.exitcode == 0


@pytest.fixture
def interruptible():
    """A background job inherits an ignored SIGINT."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
@pytest.mark.usefixtures("interruptible")
def test_ctrl_c_stops_a_long_call():
    hmm = random_hmm(RNG, 1500, "categorical")
    hmm.log_likelihood(np.zeros(1000, np.uint8))
    timer = threading.Timer(0.5, signal.pthread_kill, (threading.get_ident(), signal.SIGINT))
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        hmm.log_likelihood(np.zeros(10**7, np.uint8))  # many minutes of work
    assert np.isfinite(hmm.log_likelihood([0, 1]))
