import numpy as np
import pytest

import markovia as mk
from markovia.emissions.segments.levels import Levels
from markovia.emissions.segments.lexicon import Lexicon
from markovia.learn.segmental import fit_segmental, select_segmental
from markovia.models.segmental.model import SegmentalHMM

SIZES = np.arange(1, 31)
SHAPES = np.array([SIZES**5 * np.exp(-SIZES / 1.5), SIZES**2 * np.exp(-SIZES / 2)])
STEPS = SegmentalHMM(
    transitions=[[0.3, 0.7], [0.6, 0.4]],
    emissions=Levels([0, 8], between=[2, 4], within=[0.1, 0.5], length_probs=SHAPES / SHAPES.sum(1)[:, None]),
)
WORDS = ["the", "cat", "cats", "sat", "on", "mat", "a"]
TALK = SegmentalHMM(
    transitions=[[0.1, 0.9], [0.7, 0.1]],
    end=[0, 0.2],
    emissions=Lexicon(WORDS, [[0.5, 0, 0, 0, 0.2, 0, 0.3], [0, 0.4, 0.1, 0.3, 0, 0.2, 0]]),
    state_names=["little", "big"],
)


def rising(fit):
    return fit.n_iter > 2 and (np.diff(fit.history) > -1e-9).all()


def recovered(model):
    order, found, truth = np.argsort(model.emissions.means[:, 0]), model.emissions, STEPS.emissions
    return (
        np.allclose(found.means[order], truth.means, atol=0.4)
        and np.allclose(found.between[order], truth.between, rtol=0.25)
        and np.allclose(found.within[order], truth.within, rtol=0.1)
        and np.allclose(found.length_probs[order] @ SIZES, truth.length_probs @ SIZES, rtol=0.1)
        and np.allclose(model.transitions[np.ix_(order, order)], STEPS.transitions, atol=0.08)
    )


@pytest.mark.parametrize("labelled", [False, True])
def test_levels_are_recovered(labelled):
    drawn = STEPS.sample(1000, n_sequences=5, seed=0)
    x = np.where(np.arange(5000) % 11 == 0, np.nan, drawn.observations)
    options = {
        "emissions": Levels.family(longest=30, length_form="gamma"),
        "n_states": 2,
        "lengths": drawn.lengths,
        "seed": 0,
    }
    if labelled:
        options |= {"known_states": drawn.states, "known_starts": drawn.starts}
    fit = fit_segmental(x, **options)
    assert rising(fit)
    assert fit.converged
    assert not fit.notes
    assert recovered(fit.model)
    assert not recovered(fit_segmental(x, max_iter=0, **options).model)
    given = {name: options.get(name) for name in ("lengths", "known_states", "known_starts")}
    assert fit.log_likelihood == pytest.approx(fit.model.log_likelihood(x, **given))


def test_a_change_of_units_changes_nothing():
    x = STEPS.sample(300, seed=1).observations
    plain, moved = (
        fit_segmental(values, emissions=Levels.family(longest=30, length_form="free"), seed=0, max_iter=20)
        for values in (x, 1e9 + 1000 * x)
    )
    assert rising(plain)
    assert moved.log_likelihood + 300 * np.log(1000) == pytest.approx(plain.log_likelihood)


def test_a_limit_that_cuts_segments_is_reported():
    fit = fit_segmental(STEPS.sample(400, seed=2).observations, emissions=Levels.family(longest=6), seed=0)
    assert "presses on the limit of 6 rows" in fit.notes[0]


def test_selection_finds_the_number_of_states():
    x = STEPS.sample(1200, seed=3).observations
    found = select_segmental(
        x,
        n_states=[1, 2, 3],
        emissions=Levels.family(longest=30, length_form="gamma"),
        restarts=2,
        tol=1e-5,
        seed=0,
    )
    assert found.best.model.n_states == 2 == found.table.bic.idxmin()


@pytest.mark.parametrize("ends", [False, True])
def test_word_probabilities_are_recovered_from_unspaced_text_with_gaps(ends):
    truth = TALK if ends else TALK.replace(transitions=[[0.1, 0.9], [0.8, 0.2]], end=None)
    drawn = truth.sample(None if ends else 8, n_sequences=600 if ends else 2000, seed=0)
    x = drawn.observations.copy()
    x[::13] = None
    probs = (truth.emissions.probs > 0) + 0.2
    guess = truth.replace(emissions=Lexicon(WORDS, probs / probs.sum(axis=1, keepdims=True)))
    fit = fit_segmental(x, init=guess, lengths=drawn.lengths, max_iter=40)
    assert rising(fit)
    assert np.allclose(fit.model.emissions.probs, truth.emissions.probs, atol=0.04)
    assert not np.allclose(guess.emissions.probs, truth.emissions.probs, atol=0.04)


def test_labelled_words_are_counted_and_new_ones_spelled():
    drawn = TALK.sample(n_sequences=300, seed=1)
    labels = {"known_starts": drawn.starts, "known_states": drawn.labels, "lengths": drawn.lengths}
    fit = fit_segmental(drawn.observations, emissions=Lexicon.family(), **labels)
    assert (fit.n_iter, fit.converged, fit.model.state_names) == (0, True, ("big", "little"))
    np.testing.assert_allclose(fit.model.transitions, TALK.transitions[::-1, ::-1], atol=0.04)
    assert fit.model.split("thedogsatonamat") == ["the", "dog", "sat", "on", "a", "mat"]
    with pytest.raises(mk.DataError, match="has 4 rows, but longest is 3"):
        fit_segmental(drawn.observations, emissions=Lexicon.family(longest=3), **labels)


def test_words_are_found_with_no_labels():
    rng, words = np.random.default_rng(0), ["dog", "fish", "yak", "wren", "bull"]
    texts = mk.Sequences("".join(rng.choice(words, 6)) for _ in range(200))
    fit = fit_segmental(texts, emissions=Lexicon.family(longest=4), seed=0)
    assert rising(fit)
    assert fit.model.split("yakfishdogwren") == ["yak", "fish", "dog", "wren"]


def test_the_nile_changes_once_after_1898(data_dir):
    flow = np.loadtxt(data_dir / "textbook/nile.csv", delimiter=",", skiprows=1)[:, 1]
    fit = fit_segmental(flow, emissions=Levels.family(longest=100), seed=0)
    assert fit.model.viterbi(flow).segment_lengths.tolist() == [28, 72]
    assert not fit.notes
