import itertools
import pickle

import numpy as np
import pytest

import markovia as mk
from markovia.apps import tagging
from markovia.apps.tagging import lattice, sentences
from markovia.apps.tagging.keys import Letters, Table


def test_context_settles_an_ambiguous_word(tagger, held_out):
    assert tagger.tag([["the", "cook", "will", "cook", "."]]) == [["DET", "NOUN", "AUX", "VERB", "PUNCT"]]
    assert tagger.tag(held_out[0]) == held_out[1]


def test_spelling_settles_an_unknown_word(tagger):
    found = tagger.apply([["Smithson", "jumped", word, "."] for word in ("boldly", "Peterson")])
    assert [own.tags[2] for own in found] == ["ADV", "PROPN"]
    assert found[0].known.tolist() == [False, True, False, True]


def test_a_tag_depends_on_the_two_before_it():
    words, tags = [["a", "m", "x"], ["b", "m", "x"]], [["A", "M", "P"], ["B", "M", "Q"]]
    assert tagging.train(words * 5, tags * 5).tag(words) == tags


def test_a_word_depends_on_the_word_before_it():
    # Either word is followed by each tag equally often, and so is either tag's word.
    words = [["a", "x"], ["a", "y"], ["b", "x"], ["b", "y"]]
    tags = [["M", "P"], ["M", "Q"], ["M", "Q"], ["M", "P"]]
    assert tagging.train(words * 5, tags * 5).tag(words) == tags


def enumerated(tagger, words):
    """Every tagging and its probability, best first, from the model's tables without the engine."""
    found, bonuses, _ = tagger._lexicon.look_up([*words, ""])
    pairs = np.repeat(found.scores[:, None], found.tags.shape[1], axis=1)
    pairs[bonuses[:3]] += bonuses.scores
    table, left, right, both = tagger._lexicon.contexts
    logs = {}
    for slots in itertools.product(range(found.tags.shape[1]), repeat=len(words)):
        slots = [*slots, 0]  # the boundary, which is also at -1
        tags, total = [found.tags[t, slot] for t, slot in enumerate(slots)], 0
        for t in range(len(words)):
            state, a, c = found.states[t, slots[t]], tags[t - 1], tags[t + 1]
            total += pairs[t, slots[t - 1], slots[t]] + left[state, a] + right[state, c]
            total += both[table[state], a, c]
        logs[tuple(tagger.tags[tag] for tag in tags[:-1])] = lattice.TEMPER * total
    whole = np.logaddexp.reduce(list(logs.values()))
    return sorted(((list(tags), np.exp(log - whole)) for tags, log in logs.items()), key=lambda o: -o[1])


@pytest.mark.parametrize("candidates", [1, 3, 5])
def test_against_enumeration(tagger, candidates):
    tagger = tagger.replace(candidates=candidates)
    texts = [["cook"], ["will", "zork"], ["the", "hunt", "Mark", "glorp"], ["a", "lift", "will", "lift"]]
    for words, found, best in zip(texts, tagger.apply(texts), tagger.best(texts, 6), strict=True):
        every = enumerated(tagger, words)
        assert found.tags == every[0][0]
        assert [own.tags for own in best] == [tags for tags, _ in every[:6]]
        np.testing.assert_allclose([own.probability for own in best], [p for _, p in every[:6]], rtol=1e-9)
        marginals = [sum(p for tags, p in every if tags[t] == tag) for t, tag in enumerate(found.tags)]
        np.testing.assert_allclose(found.confidences, marginals, rtol=1e-9)


def test_transitions_are_distributions(tagger):
    table, _, right, both = tagger._lexicon._states.contexts()
    moves = np.exp(right[:, None, :] + both[table]).sum(axis=2)
    states = tagger._lexicon._states
    np.testing.assert_allclose(moves, states._through(states._tilts, states._tags, states._moves.mT))
    np.testing.assert_allclose(states._moves.sum(axis=2), 1)
    np.testing.assert_allclose(states._before.sum(axis=1), 1)


def test_a_sentence_does_not_depend_on_its_company(tagger, held_out, monkeypatch):
    texts = [*held_out[0][:12], [], ["Zorp", "glorped", "x-walk"], ["zorp"]]
    together = tagger.apply(texts)
    monkeypatch.setattr(sentences, "_PART", 10)
    for found in (tagger.apply(texts), [tagger.apply([own])[0] for own in texts]):
        for ours, theirs in zip(found, together, strict=True):
            assert ours.tags == theirs.tags
            np.testing.assert_allclose(ours.confidences, theirs.confidences, rtol=1e-9)
    assert tagger.tag([]) == []
    assert tagger.best([[]], 2) == [[([], 1.0)]]


def test_a_long_sentence(tagger):
    words = ["the", "cook", "will", "cook"] * 1500
    found = tagger.apply([words])[0]
    assert found.tags == tagger.best([words], 2)[0][0].tags == ["DET", "NOUN", "AUX", "VERB"] * 1500
    assert found.confidences.min() > 0.5


def test_any_characters_make_a_word(tagger):
    words = ["İİ", "ß", "\0", "\ud800", "漢字", "🙂", " ", "-", "a\nb", "x" * 10_000, "boldly"]
    found = tagger.apply([words])[0]
    assert len(found.tags) == len(words)
    assert ((found.confidences > 0) & (found.confidences <= 1)).all()


def test_accents_and_apostrophes_have_one_spelling():
    tagger = tagging.train([["l\u2019", "e\u0301te\u0301"]], [["DET", "NOUN"]])
    assert all(own.known.all() for own in tagger.apply([["l'", "été"], ["l\u2019", "e\u0301te\u0301"]]))


@pytest.mark.parametrize("words", [[["a", "b"]], [["a"], ["b"]]])
def test_one_example_of_each_tag_is_enough(words):
    tags = [[word.upper() for word in own] for own in words]
    tagger = tagging.train(words, tags)
    assert tagger.tag(words) == tags
    assert np.isfinite(tagger.apply([["c", "a"]])[0].confidences).all()


def test_keys_follow_the_letters_and_never_change():
    letters = Letters.of(["walked", "ed", "talk"])
    assert letters.tails(2)[0] == letters.wholes()[1] == letters.heads(9)[1] != letters.tails(2)[2]
    base = 0x9E3779B97F4A7C15  # saved models depend on it
    assert int(letters.wholes()[1]) == (ord("e") + ord("d") * base) % 2**64
    places, entries = Table(np.array([7, 3, 7, 7]), 2).matches(np.array([3, 5, 7]))
    assert (places.tolist(), entries.tolist()) == ([0, 2, 2], [1, 0, 2])


def test_evaluation_counts(tagger):
    words = [["the", "cook", "jumped", "boldly", "."], ["Cookson", "jumped", "."]]
    found = tagging.evaluate(tagger, words, [["DET", "X", "VERB", "X", "PUNCT"], ["PROPN", "VERB", "PUNCT"]])
    assert found[:4] == ((8, 6), (7, 6), (1, 0), (2, 1))
    assert found.confusions == [("X", "ADV", 1, ["boldly"]), ("X", "NOUN", 1, ["cook"])]
    assert (found.accuracy, found.new_tags) == (0.75, ["X"])


def test_saving_changes_nothing(tagger, tmp_path):
    tagger.save(tmp_path / "tagger.json")
    words = [["Zorp", "glorped", "the", "cook"]]
    for copy in (mk.load(tmp_path / "tagger.json"), pickle.loads(pickle.dumps(tagger))):
        assert copy == tagger
        assert np.array_equal(copy.apply(words)[0].confidences, tagger.apply(words)[0].confidences)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"words": ["a"]}, "counts.* out of range"),
        ({"words": ["a", "a"]}, "more than once"),
        ({"tags": "NOUN"}, "list of strings"),
        ({"tags": ["A\tB"]}, "tab"),
        ({"counts": [[0]] * 5}, "shape"),
        ({"counts": [[0], [0.5], [0], [0], [0], [1]]}, "whole number"),
        ({"counts": [[0], [0], [0], [0], [8], [1]]}, "boundary"),
        ({"weights": [[0], [99], [0]]}, "out of range"),
        ({"contractions": {"du": "de le"}}, "list of words"),
        ({"column": "form"}, "upos, xpos"),
        ({"candidates": 13}, "at most 12"),
    ],
)
def test_a_damaged_model_is_refused(tagger, changes, message):
    with pytest.raises(mk.ModelError, match=message):
        tagger.replace(**changes)


@pytest.mark.parametrize(
    ("words", "tags", "message"),
    [
        ("the cook", [], "split"),
        (["the", "cook"], [], "sentence 0 is 'the'"),
        ([["a", None]], [], "sentence 0, word 1 is None"),
        ([["a"], [""]], [], "sentence 1, word 0 is ''"),
        ([["a"]], [], "1 sentence"),
        ([["a"]], [["A", "B"]], "1 word.*2 tag"),
        ([["a"]], None, "lists of tags"),
        ([[]], [[]], "no words"),
        ([["a", "b"]], [["A", "A"]], "every word has the tag 'A'"),
        ([["a"] * 300], [list(map(str, range(300)))], "300 different tags"),
        ([["a"] * 100_001], [], "most is 100,000"),
    ],
)
def test_bad_sentences_are_named(words, tags, message):
    with pytest.raises(mk.DataError, match=message):
        tagging.train(words, tags)


@pytest.mark.parametrize(("name", "least", "unknown"), [("en_ewt", 0.952, 0.8), ("fr_sequoia", 0.979, 0.89)])
def test_treebanks(data_dir, name, least, unknown):
    train, dev = (tagging.read(data_dir / f"tagging/{name}-ud-{part}.conllu.gz") for part in ("train", "dev"))
    found = tagging.evaluate(tagging.train(train), dev)
    assert found.accuracy > least
    assert found.unknown.accuracy > unknown
    assert found.calibration_error < 0.01
