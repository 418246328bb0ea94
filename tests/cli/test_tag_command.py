from pathlib import Path

import pandas as pd
import pytest

TAGGED = "the/DET dog/NOUN barks/VERB ./PUNCT\na/DET cat/NOUN sleeps/VERB ./PUNCT\n" * 3


@pytest.fixture
def trained(markovia, write):
    write("train.txt", TAGGED)
    assert "4 tags from 24 words in 6 sentences" in markovia("tag train train.txt -o tagger.json").stdout


def test_from_plain_text_to_a_score(markovia, trained):
    text = "the cat barks. A dog runs."
    line = markovia("tag apply tagger.json - --to tagged", text).stdout.splitlines()[0]
    assert line == "the/DET cat/NOUN barks/VERB ./PUNCT"
    markovia("tag apply tagger.json - -o out.conllu.gz --confidence --best 2", text)
    found = markovia.json("tag evaluate tagger.json out.conllu.gz")
    assert found["words"] == {"total": 8, "correct": 8, "accuracy": 1.0}
    assert (found["known"]["total"], found["unknown"]["total"]) == (6, 2)


def test_another_column_is_filled_and_the_rest_kept(markovia, write):
    text = "# c\n1\tdogs\tdog\tNOUN\t{}\t_\t2\tnsubj\t_\t_\n2\tbark\tbark\tVERB\t{}\t_\t0\troot\t_\tA=b\n\n"
    write("train.conllu", text.format("NNS", "VBP"))
    write("in.conllu", text.format("_", "_"))
    assert "2 tags from one word alone" in markovia("tag train train.conllu -c XPOS -o tagger.json").stderr
    markovia("tag apply tagger.json in.conllu -o out.conllu")
    assert Path("out.conllu").read_text() == text.format("NNS", "VBP")
    assert "no word has a tag in the column XPOS" in markovia.error("tag evaluate tagger.json in.conllu")


def test_a_table_has_a_row_for_each_word(markovia, trained):
    markovia("tag apply tagger.json - --format tokens --best 5 -o out.csv", "the =1+1 barks\n.")
    table = pd.read_csv("out.csv")
    assert table["word"].tolist() == ["the", "'=1+1", "barks", "."]
    assert table["sentence"].tolist() == [1, 1, 1, 2]
    assert table["tag"].tolist() == table["tag_1"].tolist() == ["DET", "NOUN", "VERB", "PUNCT"]
    assert table["tag_5"].isna().tolist() == [False, False, False, True]  # one word has only four taggings
    assert table["confidence"][3] == pytest.approx(table["probability_1"][3])


def test_evaluate_lists_confusions_and_new_tags(markovia, trained):
    result = markovia("tag evaluate tagger.json -", "the/DET dog/[b] barks/VERB ./PUNCT")
    rows = [line.split() for line in result.stdout.splitlines()]
    assert ["All", "words", "4", "3", "75.00%"] in rows
    assert ["Unknown", "words", "0", "0", "-"] in rows
    assert ["[b]", "NOUN", "1", "dog"] in rows
    assert "never saw 1 tag" in result.stderr


@pytest.mark.parametrize(
    ("line", "stdin", "message"),
    [
        ("train - -o new.json", "a/X\nb c/Y", "standard input, line 2: 'b' is not"),
        ("train - -o new.json", "a/X b/X", "standard input: every word has the tag 'X'"),
        ("train train.txt -o train.txt", None, "an input of the command"),
        ("apply tagger.json train.txt -o tagger.json", None, "an input of the command"),
        ("apply tagger.json -", "\n", "there are no words"),
        ("apply tagger.json train.txt --to tagged --best 2", None, "no room"),
        ("apply weather.json train.txt", None, "weather.json: this holds a hmm"),
        ("evaluate tagger.json -", "the/DT", "such as 'DT', are not the tagger's"),
    ],
)
def test_bad_input(markovia, trained, weather, line, stdin, message):
    assert message in markovia.error(f"tag {line}", stdin)
    assert Path("train.txt").read_text() == TAGGED
    assert not Path("new.json").exists()
