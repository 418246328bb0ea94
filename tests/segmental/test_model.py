import itertools
import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

import markovia as mk
from markovia.emissions.segments.custom import SegmentScores
from markovia.emissions.segments.levels import Levels
from markovia.emissions.segments.lexicon import Lexicon
from markovia.engine.segments import table
from markovia.models.segmental.model import SegmentalHMM

WORDS = ["a", "ab", "abb", "ba", "b"]


def chain(rng, ends):
    rows = rng.dirichlet(np.ones(2 + ends), 2)
    return {"start": [0.4, 0.6], "transitions": rows[:, :2], "end": rows[:, 2] if ends else None}


def lexicon(rng, spelled=True):
    spelling = {
        "unlisted": [0.3, 0.1],
        "letters": "abc",
        "letter_probs": rng.dirichlet(np.ones(3), 2),
        "length_probs": rng.dirichlet(np.ones(2), 2),
    }
    return Lexicon(WORDS, rng.dirichlet(np.ones(5), 2), **(spelling if spelled else {}))


def levels(rng):
    return Levels([0, 2], between=[1, 0.5], within=[0.3, 1], length_probs=rng.dirichlet(np.ones(3), 2))


def segment_score(emissions, state, piece, unfinished):
    """From the definition, with no code of the families."""
    size = len(piece)
    if isinstance(emissions, Levels):
        lengths, seen = emissions.length_probs[state, size - 1 :], [v for v in piece if v == v]
        cov = emissions.between[state, 0] + emissions.within[state, 0] * np.eye(len(seen))
        density = (
            multivariate_normal.logpdf(seen, [emissions.means[state, 0]] * len(seen), cov) if seen else 0
        )
        prob = lengths[: None if unfinished else 1].sum()
        return np.log(prob) + density if prob else -np.inf
    listed = sum(
        prob
        for word, prob in zip(emissions.words, emissions.probs[state], strict=True)
        if (len(word) == size or (unfinished and len(word) > size))
        and all(seen in (None, letter) for seen, letter in zip(piece, word, strict=False))
    )
    letters = [emissions.letter_probs[state, "abc".index(seen)] for seen in piece if seen]
    spelled = emissions.length_probs[state, size - 1 : None if unfinished else size].sum() * np.prod(letters)
    prob = (1 - emissions.unlisted[state]) * listed + emissions.unlisted[state] * spelled
    return np.log(prob) if prob else -np.inf


def all_paths(model, x, whole=True):
    """Each path, as its (start, stop, state) triples, and its log-probability."""
    ends, paths = whole and model.end is not None, {}
    scores = {
        (a, b, state): segment_score(model.emissions, state, x[a:b], b == len(x) and not ends)
        for a, b in itertools.combinations(range(len(x) + 1), 2)
        for state in (0, 1)
    }
    for cuts in itertools.product([False, True], repeat=len(x) - 1):
        spans = list(itertools.pairwise([0, *(np.flatnonzero(cuts) + 1).tolist(), len(x)]))
        for states in itertools.product((0, 1), repeat=len(spans)):
            path = tuple((*span, state) for span, state in zip(spans, states, strict=True))
            prob = model.start[states[0]] * model.transitions[states[:-1], states[1:]].prod()
            paths[path] = np.log(prob * (model.end[states[-1]] if ends else 1)) + sum(map(scores.get, path))
    return paths


def row_posteriors(paths, n_rows):
    rows, total = np.zeros((n_rows, 2)), logsumexp(list(paths.values()))
    for path, score in paths.items():
        for a, b, state in path:
            rows[a:b, state] += np.exp(score - total)
    return rows


CASES = {
    "words": (lexicon, ["a", "b", None, "b", "c", "a"]),
    "gaps": (lexicon, [None, None, "b", None, None]),
    "levels": (levels, [0.1, 0.3, np.nan, 2.5, 2.2, -1.0]),
    "outliers": (levels, [0.1, 300.0, 300.5, np.nan, -200.0, 1.0]),
}


@pytest.mark.parametrize("ends", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_agrees_with_enumeration(case, ends):
    rng, (family, x) = np.random.default_rng(1), CASES[case]
    model = SegmentalHMM(**chain(rng, ends), emissions=family(rng))
    paths = all_paths(model, x)
    total, best = logsumexp(list(paths.values())), max(paths, key=paths.get)
    assert model.log_likelihood(x) == pytest.approx(total, rel=1e-12)
    np.testing.assert_allclose(model.smooth(x), row_posteriors(paths, len(x)), rtol=1e-8, atol=1e-290)
    filtered = [row_posteriors(all_paths(model, x[:t], False), t)[-1] for t in range(1, len(x) + 1)]
    np.testing.assert_allclose(model.filter(x), filtered, rtol=1e-8, atol=1e-290)

    probs = Counter()
    for path, score in paths.items():
        probs.update(dict.fromkeys(path, np.exp(score - total)))
    assert model.viterbi(x).log_prob == pytest.approx(paths[best])
    for found, expected in (
        (model.segments(x), list(best)),
        (model.segment_probs(x, at_least=0.05), sorted(key for key in probs if probs[key] >= 0.05)),
    ):
        assert list(zip(found.start, found.end + 1, found.state.astype(int), strict=True)) == expected
        np.testing.assert_allclose(found.probability, [probs[key] for key in expected])
    starting = [sum(prob for key, prob in probs.items() if key[0] == t) for t in range(len(x))]
    np.testing.assert_allclose(model.start_probs(x), starting, atol=1e-10)

    def agrees(path):
        starts = {a for a, _, _ in path}
        return 2 in starts and 3 not in starts and all(s == 1 for a, b, s in path if a <= 1 < b)

    rest = [None] * (len(x) - 4)
    pins = {"known_states": [None, 1, None, None, *rest], "known_starts": [None, None, True, False, *rest]}
    pinned = logsumexp([score for path, score in paths.items() if agrees(path)])
    assert model.log_likelihood(x, **pins) == pytest.approx(pinned)


def test_agrees_with_its_expansion_to_a_plain_hmm(monkeypatch):
    """The expansion has a state for each letter of each word of each state."""
    monkeypatch.setattr(table, "_CELLS_A_BLOCK", 1)
    rng = np.random.default_rng(2)
    model = SegmentalHMM(**chain(rng, False), emissions=lexicon(rng, spelled=False))
    nodes = [(i, k, at) for i in (0, 1) for k, word in enumerate(WORDS) for at in range(len(word))]
    entering = np.array(
        [[model.emissions.probs[i, k] * (at == 0) * (i == j) for i, k, at in nodes] for j in (0, 1)]
    )
    moves = [
        model.transitions[i] @ entering if at == len(WORDS[k]) - 1 else np.eye(len(nodes))[node + 1]
        for node, (i, k, at) in enumerate(nodes)
    ]
    letters = mk.Categorical(
        [[WORDS[k][at] == "a", WORDS[k][at] == "b"] for _, k, at in nodes] * np.ones(2), symbols="ab"
    )
    plain = mk.HMM(start=model.start @ entering, transitions=moves, emissions=letters)
    drawn = model.sample(300, n_sequences=3, seed=0)
    x, given = drawn.observations.copy(), {"lengths": [1, 500, 399]}
    x[::7] = None
    owner = np.eye(2)[[i for i, _, _ in nodes]]
    np.testing.assert_allclose(
        model.log_likelihoods(x, **given), plain.log_likelihoods(x, **given), atol=1e-10
    )
    np.testing.assert_allclose(model.smooth(x, **given), plain.smooth(x, **given) @ owner, atol=1e-12)
    np.testing.assert_allclose(model.filter(x, **given), plain.filter(x, **given) @ owner, atol=1e-12)
    ours, theirs = model.forecast(x, 4, **given), plain.forecast(x, 4, **given)
    np.testing.assert_allclose(ours.state_probs, theirs.state_probs @ owner)
    np.testing.assert_allclose(ours.symbol_probs, theirs.symbol_probs())


def test_segments_of_one_row_give_the_plain_hmm():
    moves = chain(np.random.default_rng(3), False)
    plain = mk.HMM(**moves, emissions=mk.Gaussian([0, 2], variances=[1.3, 1.5]))
    model = SegmentalHMM(
        **moves, emissions=Levels([0, 2], between=[1, 0.5], within=[0.3, 1], length_probs=[[1], [1]])
    )
    x = plain.sample(100_000, seed=0).observations
    assert model.log_likelihood(x) == pytest.approx(plain.log_likelihood(x), rel=1e-13)
    np.testing.assert_allclose(model.smooth(x), plain.smooth(x), atol=1e-11)
    np.testing.assert_array_equal(model.viterbi(x).states, plain.viterbi(x).states)
    np.testing.assert_allclose(model.forecast(x, 3).mean, plain.forecast(x, 3).mean)


def test_a_forecast_knows_the_level_and_the_chance_of_ending():
    lengths = [[0, 0, 0.5, 0.5]]
    emissions = Levels([0], between=[1], within=[1], length_probs=lengths)
    forecast = SegmentalHMM(transitions=[[0.6]], end=[0.4], emissions=emissions).forecast([3.0, 3.0], 3)
    np.testing.assert_allclose(forecast.survival, [1, 0.8, 0.6])
    np.testing.assert_allclose(forecast.mean, [2, 2 * 0.5 / 0.8, 0], atol=1e-15)


def test_samples_occur_as_often_as_the_likelihood_says():
    rng = np.random.default_rng(4)
    model = SegmentalHMM(**chain(rng, False), emissions=lexicon(rng))
    seen = Counter(map("".join, model.sample(3, n_sequences=20_000, seed=0).observations.reshape(-1, 3)))
    texts = list(map("".join, itertools.product("abc", repeat=3)))
    expected = np.exp(model.log_likelihoods(mk.Sequences(texts)))
    assert expected.sum() == pytest.approx(1)
    np.testing.assert_allclose([seen[text] / 20_000 for text in texts], expected, atol=0.01)


def test_own_scores():
    rng = np.random.default_rng(5)
    model = SegmentalHMM(**chain(rng, False), emissions=levels(rng))

    def scoring(unfinished):
        return lambda x, starts, stops: [
            [segment_score(model.emissions, state, x[a:b], unfinished) for state in (0, 1)]
            for a, b in zip(starts, stops, strict=True)
        ]

    own = model.replace(
        emissions=SegmentScores(scoring(False), n_states=2, longest=3, beginnings=scoring(True))
    )
    x = mk.Sequences([rng.normal(size=5), rng.normal(size=2)])
    np.testing.assert_allclose(own.smooth(x), model.smooth(x))
    np.testing.assert_allclose(own.filter(x), model.filter(x))
    bare = own.replace(emissions=own.emissions.replace(beginnings=None))
    broken = own.replace(
        emissions=bare.emissions.replace(function=lambda x, a, b: np.full((len(a), 2), np.nan))
    )
    for call, message in (
        (lambda: bare.filter(x), "give beginnings="),
        (lambda: own.sample(3), "cannot sample"),
        (lambda: own.save("unused.json"), "holds no code"),
        (lambda: broken.smooth(x), r"x\[0:1\] in state 0 is nan"),
    ):
        with pytest.raises(mk.ModelError, match=message):
            call()


def test_frames_keep_their_index_and_order():
    rng = np.random.default_rng(6)
    model = SegmentalHMM(**chain(rng, False), emissions=levels(rng), state_names=["low", "high"], columns="v")
    frame = pd.DataFrame({"v": rng.normal(size=12), "id": list("pq") * 6}, index=list("abcdefghijkl"))
    alone = frame[frame.id == "q"]
    pd.testing.assert_frame_equal(model.smooth(frame, by="id").loc[alone.index], model.smooth(alone))
    for method in (model.segments, model.segment_probs):
        found = method(frame, by="id").query("sequence == 'q'").drop(columns="sequence")
        pd.testing.assert_frame_equal(found.reset_index(drop=True), method(alone))


def test_splitting_and_impossible_text():
    model = SegmentalHMM(
        transitions=[[0.9]], end=[0.1], emissions=Lexicon(["the", "cat", "at"], [[0.5, 0.3, 0.2]])
    )
    assert model.split("thecat") == ["the", "cat"]
    assert model.split(mk.Sequences(["atthe", "cat"])) == [["at", "the"], ["cat"]]
    assert model.log_likelihood("thecta") == -np.inf
    for method, row in ((model.viterbi, 3), (model.smooth, 3), (model.filter, 4)):
        with pytest.raises(mk.ImpossibleSequenceError, match=f"row {row}"):
            method("thecta")
    with pytest.raises(mk.DataError, match="row 1: unknown character 'x'"):
        model.split("tx")


@pytest.mark.parametrize("family", [lexicon, levels])
def test_saving_and_loading_is_the_identity(family, tmp_path):
    rng = np.random.default_rng(7)
    model = SegmentalHMM(**chain(rng, True), emissions=family(rng), state_names=["x", "y"])
    model.save(tmp_path / "model.json")
    assert mk.load(tmp_path / "model.json") == model == pickle.loads(pickle.dumps(model))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"transitions": csr_array(np.eye(2))}, "dense transitions"),
        ({"emissions": mk.Poisson([1, 2])}, "use a semi-Markov chain"),
        ({"emissions": Lexicon(["a"], [[1]])}, "the chain has 2 states, but the emissions have 1"),
        ({"start": "stationary"}, "a probability for each state"),
    ],
)
def test_what_does_not_combine_is_refused_by_name(change, message):
    with pytest.raises(mk.ModelError, match=message):
        SegmentalHMM(**{"transitions": np.eye(2), "emissions": levels(np.random.default_rng(0))} | change)


def test_a_table_too_large_for_memory_is_refused_at_once():
    scores = SegmentScores(lambda x, starts, stops: stops * 0.0, n_states=1, longest=50_000)
    with pytest.raises(mk.ModelError, match="lower longest, or use a Lattice"):
        SegmentalHMM(transitions=[[1]], emissions=scores).log_likelihood(np.zeros(100_000))
