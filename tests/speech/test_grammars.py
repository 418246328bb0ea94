import itertools
import re

import numpy as np
import pytest

import markovia as mk
from markovia.apps.speech import Grammar, texts, word_graphs
from markovia.apps.speech.network import Network
from tests.speech.voices import say


def accepts(graph, words):
    junctions = {0}
    for word in words:
        junctions = {graph.exits[s] for j, s, _ in graph.entries if j in junctions and graph.words[s] == word}
    return bool(junctions & set(graph.finals))


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ("a b\n\n# a remark\nc [a]\n", "ab|ca?"),
        ("(a | b c)+ [c] a*", "(a|bc)+c?a*"),
        ("[a] [b [c]]", "a?(bc?)?"),
        ("<x> = a | b;\n<y> = <x> c\n <x>*;", "[ab]c[ab]*"),
        (
            "#JSGF V1.0;\ngrammar g;\npublic <s> = <x> <x> {tag}; /* or */ public <t> = c; <x> = a+ | b;",
            "(a+|b){2}|c",
        ),
    ],
)
def test_a_grammar_accepts_what_its_regular_expression_does(text, pattern):
    graph = Grammar.parse(text).graph
    for words in (words for n in range(6) for words in itertools.product("abc", repeat=n)):
        assert accepts(graph, words) == bool(re.fullmatch(pattern, "".join(words))), words


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\n(b c", "line 2: '(' is not closed"),
        ("a\n\nb | | c", "line 3: a word is missing"),
        ("<s> = a <t>;", "no rule <t>"),
        ("<s> = a [<s>];", "refers to itself"),
        ("<s> = a;\n<t> = b\n<u> = c;", "line 3"),
        ("# nothing", "no words"),
        ("(" * 500 + "a" + ")" * 500, "nested"),
        ("<r0> = a;" + "".join(f"<r{k + 1}> = <r{k}> <r{k}>;" for k in range(40)), "expands to more"),
    ],
    ids=range(8),
)
def test_a_bad_grammar_is_named_by_line(text, message):
    with pytest.raises(mk.MarkoviaError, match=re.escape(message)):
        Grammar.parse(text)


def test_the_decoder_keeps_to_the_grammar(model, rng):
    clip, grammar = (say("aio eua oei", rng)[0], 8000), "AIO (eua | iau) "
    assert model.recognize(clip, grammar=Grammar.parse(grammar + "oei+"))[0].text == "aio eua oei"
    assert model.recognize(clip, grammar=Grammar.parse(grammar + "iau"))[0].text == "aio eua iau"
    with pytest.raises(mk.ModelError, match="lacks: 'what'"):
        model.recognize(clip, grammar=Grammar.parse("aio what"))


def test_bigrams_are_distributions():
    graph = word_graphs.bigrams([["a", "b", "a"], ["b", "c"], ["a"]])
    for junction in range(graph.n_junctions):
        chances = np.exp(graph.backoffs[junction] + np.array(graph.unigrams))
        for source, slot, weight in graph.entries:
            if source == junction:
                chances[slot] = np.exp(weight)
        assert chances.sum() + np.exp(graph.finals[junction]) == pytest.approx(1)


def test_bigrams_settle_homophones_and_allow_new_pairs(model, rng):
    model = model.replace(lexicon=model.lexicon | {"twin": [["eua"]]})
    grammar = Grammar.bigrams(["aio eua", "oei twin"] * 3)
    clips = [(say(text, rng)[0], 8000) for text in ("aio eua", "oei eua", "oei oei aio")]
    assert [t.text for t in model.recognize(clips, grammar=grammar)] == ["aio eua", "oei twin", "oei oei aio"]


def test_a_transcripts_network_is_a_distribution_over_paths():
    """Apart from the move that skips past a word's last state, which is never taken."""
    moves = np.tile([0.5, 0.3, 0.2], (6, 1))
    moves[5] = 0.6, 0.4, 0
    network = Network(word_graphs.these_words(["w", "w"]), {"w": [[3, 4, 5]]}, moves)
    graph = network.graph
    paths = graph.start @ np.linalg.solve(np.eye(graph.n_nodes) - graph.matrix(), graph.end)
    assert paths == pytest.approx(1)
    assert network.fewest_frames == 4


def test_lexicon_files(tmp_path):
    path = tmp_path / "lexicon.txt"
    path.write_text(
        ";;; a remark\r\nZERO  Z IH R OW\r\nZERO(2)\tZ IY R OW # US\r\n\r\nün 1.0 y n\r\n", "utf-16"
    )
    assert texts.read_lexicon(path) == {
        "ZERO": [["Z", "IH", "R", "OW"], ["Z", "IY", "R", "OW"]],
        "ün": [["y", "n"]],
    }
    path.write_text("one W AH N\ntwo\n")
    with pytest.raises(mk.MarkoviaError, match="line 2: 'two' has no phonemes"):
        texts.read_lexicon(path)
