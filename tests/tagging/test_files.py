import gzip

import pytest

from markovia.apps import tagging
from markovia.apps.tagging.splitting import Splitter
from markovia.data.files import FileError

CONLLU = """\
# sent_id = a
1-2	du	_	_	_	_	_	_	_	_
1	de	de	ADP	P	_	3	case	_	_
2	le	le	DET	D	Definite=Def	3	det	_	_
2.1	vu	voir	VERB	V	_	_	_	3:acl	_
3	10 000	10 000	NUM	N	_	0	root	_	SpaceAfter=No

# text = # _
1	#	#	SYM	S	_	0	root	_	_
2	_	_	SYM	S	_	1	dep	_	_

"""


@pytest.fixture
def read(tmp_path):
    def read(text, name="in.conllu", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tagging.read(tmp_path / name, **options)

    return read


@pytest.mark.parametrize(
    "text",
    [CONLLU, CONLLU.rstrip(), "\ufeff" + CONLLU, CONLLU.encode("utf-16"), gzip.compress(CONLLU.encode())],
    ids=["plain", "unfinished", "mark", "wide", "compressed"],
)
def test_ranges_and_empty_nodes_are_no_words(read, text):
    corpus = read(text, "no-suffix")
    assert corpus.sentences == [["de", "le", "10 000"], ["#", "_"]]
    assert corpus.tags == [["ADP", "DET", "NUM"], ["SYM", "SYM"]]
    assert corpus.contractions == [("du", "de", "le")]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_only_the_column_changes(read, tmp_path, end):
    corpus = read(CONLLU.replace("\n", end), column="xpos")
    corpus.write(tmp_path / "out", [["P", "D", "new"], ["S", "S"]])
    assert (tmp_path / "out").read_bytes() == CONLLU.replace("\tN\t", "\tnew\t").replace("\n", end).encode()


def test_confidences_and_taggings_replace_earlier_ones(read, tmp_path):
    text = CONLLU
    for p in (0.25, 0.5):
        corpus = read(text)
        best = [[(tags, p)] for tags in corpus.tags]
        corpus.write(tmp_path / "out", corpus.tags, confidences=[[p] * 3, [p] * 2], best=best)
        text = (tmp_path / "out").read_text()
    assert text.startswith("# sent_id = a\n# best_tagging_1 = 0.5 ADP DET NUM\n1-2\t")
    assert "\tSpaceAfter=No|Confidence=0.5000\n" in text
    assert (text.count("Confidence=0.5000"), text.count("best_tagging"), text.count("0.25")) == (5, 2, 0)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1\tde\t", "1 de ", "line 3: this has 8 field"),
        ("2\tle\tle", "2\t\tle", "line 4: the word .* is empty"),
        ("3\t10 000", "4\t10 000", "line 6: the ID is '4', but word 3"),
        ("No\n\n", "No\n", "line 8: .*blank line"),
        ("1-2", "1-9", "line 2: the sentence ends before"),
        ("1-2", "2-1", "line 2: the range"),
        ("DET", "_", "line 4: the word 'le' has no UPOS"),
        ("DET", "\0", "line 4: this is not text"),
        (CONLLU, "# only a comment\n", "there are no words"),
    ],
)
def test_a_malformed_line_is_named(read, old, new, message):
    with pytest.raises(FileError, match=f"in.conllu.*{message}"):
        tagging.train(read(CONLLU.replace(old, new)))


def test_word_slash_tag(read, tmp_path):
    corpus = read("and/or/CC  1/2/CD\t//SYM\n\n10\xa0000/CD\n", "in.txt")
    assert corpus.sentences == [["and/or", "1/2", "/"], ["10\xa0000"]]
    assert corpus.tags == [["CC", "CD", "SYM"], ["CD"]]
    with pytest.raises(FileError, match=r"in\.txt, line 2: 'dog' is not of the form word/TAG"):
        read("a/DET\nthe/DET dog\n", "in.txt")
    corpus = read(CONLLU)
    corpus.write_tagged(tmp_path / "out.txt", corpus.tags)
    assert tagging.read(tmp_path / "out.txt").tags == corpus.tags


def test_formats_are_told_apart(read, tagger):
    assert read("the/DET cook/NOUN", "in", tagger=tagger).sentences == [["the", "cook"]]
    assert read("the cook, 1/2.", "in", tagger=tagger).sentences == [["the", "cook", ",", "1/2", "."]]
    assert read("a. B,\nc", "in", format="tokens").sentences == [["a.", "B,"], ["c"]]


def test_contractions_are_learned_and_written_as_ranges(read):
    corpus = read("Du vin.", "in.txt", tagger=tagging.train(read(CONLLU)))
    assert [line.split("\t")[:2] for line in corpus.lines[1:6]] == [
        ["# text = Du vin."],
        *(["1-2", "Du"], ["1", "De"], ["2", "le"], ["3", "vin"]),
    ]
    assert corpus.lines[5].endswith("SpaceAfter=No")


ENGLISH = Splitter({"Mr.": 3, "'s": 9, "-": 9, "e-mail": 1, "I": 50}, {"don't": ["do", "n't"]})
FRENCH = Splitter({"l'": 9, "aujourd'hui": 1, "-il": 1, "peut-être": 2}, {})


@pytest.mark.parametrize(
    ("splitter", "text", "expected"),
    [
        (ENGLISH, 'Mr. J. Li left. "Why?!" So do I.', 'Mr. J. Li left . | " Why ?! " | So do I .'),
        (ENGLISH, "Don\u2019t e-mail Al's well-off son", "Do n\u2019t e-mail Al 's well - off son"),
        (ENGLISH, "(See http://a.b/c?d=1, e.g. 1,000.5)...", "( See http://a.b/c?d=1 , e.g. 1,000.5 ) ..."),
        (ENGLISH, f"A title\n{'x' * 60}\nwraps\n\nhere", f"A title | {'x' * 60} wraps | here"),
        (
            FRENCH,
            "L'eau, aujourd'hui, dit-il, est bleu-vert",
            "L' eau , aujourd'hui , dit -il , est bleu-vert",
        ),
        (FRENCH, "« Oui ! » Non.", "« Oui ! » | Non ."),
    ],
)
def test_text_is_cut_as_the_vocabulary_is(splitter, text, expected):
    found = [" ".join(word for token in own for word in token.words) for own in splitter.sentences(text)]
    assert " | ".join(found) == expected
