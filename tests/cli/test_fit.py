"""`markovia fit`."""

import gzip
import shlex
from pathlib import Path

import numpy as np
import pytest

import markovia as mk


def test_fit_gives_the_librarys_model(markovia, returns):
    result = markovia.json("fit returns.csv --column r --states 2 -o model.json")
    expected = mk.fit(returns[["r"]], n_states=2, emissions="gaussian", seed=0)
    saved = mk.load("model.json")
    assert result["log_likelihood"] == expected.log_likelihood
    assert (result["emissions"], result["columns"], result["converged"]) == ("gaussian", ["r"], True)
    assert saved.columns == ("r",)
    np.testing.assert_array_equal(saved.transitions, expected.model.transitions)


def test_fit_says_what_it_chose(markovia, returns):
    returns.to_csv("indexed.csv")
    result = markovia("fit indexed.csv --states 2")
    assert "120 rows of 'r' in 1 sequence" in result.stdout
    assert "gaussian emissions, as the values are numbers" in result.stdout
    assert "not saved" in result.stdout
    assert "Left out 'column1' (a row index), 'date' (dates or times)" in result.stderr


def test_text_is_categorical(markovia, write):
    write("sky.csv", "sky\n" + "wet\nwet\n\ndry\n" * 5)
    result = markovia.json("fit sky.csv --states 1 -o model.json")
    assert (result["emissions"], result["n_rows"], result["n_missing"]) == ("categorical", 20, 5)
    assert result["log_likelihood"] == pytest.approx(10 * np.log(2 / 3) + 5 * np.log(1 / 3))


def test_plain_text_of_characters(markovia, write):
    write("dna.txt", "AACC\nGGTTAC\n")
    result = markovia.json("fit dna.txt --states 1 -o model.json")
    assert (result["n_rows"], result["n_sequences"], result["columns"]) == (10, 2, None)
    assert mk.load("model.json").emissions.symbols == ("A", "C", "G", "T")


def test_every_way_in_gives_the_same_fit(markovia, returns):
    clean = Path("returns.csv").read_bytes()
    Path("packed.csv.gz").write_bytes(gzip.compress(clean))
    returns.to_csv(
        "excel.csv", index=False, sep=";", decimal=",", encoding="utf-8-sig", lineterminator="\r\n"
    )
    returns[::-1].to_csv("newest.tsv", index=False, sep="\t")
    expected = markovia.json("fit returns.csv --states 2")
    for name in ("packed.csv.gz", "excel.csv", "newest.tsv"):
        assert markovia.json(f"fit {name} --states 2") == expected
    assert markovia.json("fit - --states 2", stdin=clean) == expected
    assert markovia.json("fit - --states 2", stdin=gzip.compress(clean)) == expected


@pytest.mark.parametrize(
    ("options", "arguments"),
    [
        ("--form full", lambda: {"emissions": mk.Gaussian.family(form="full")}),
        (
            "--components 2 --form tied",
            lambda: {"emissions": mk.GaussianMixture.family(n_components=2, form="tied")},
        ),
        ("--stationary", lambda: {"emissions": "gaussian", "stationary": True}),
        ("--by half", lambda: {"emissions": "gaussian", "lengths": [60, 60]}),
    ],
)
def test_options_reach_the_library(markovia, returns, options, arguments):
    frame = returns.assign(s=np.random.default_rng(1).normal(size=120), half=np.repeat(["a", "b"], 60))
    frame.to_csv("two.csv", index=False)
    result = markovia.json(f"fit two.csv -c r -c s -s 2 --restarts 2 --max-iter 5 --tol 0 --seed 3 {options}")
    expected = mk.fit(frame[["r", "s"]], n_states=2, restarts=2, max_iter=5, tol=None, seed=3, **arguments())
    assert (result["log_likelihood"], result["n_iter"]) == (expected.log_likelihood, 5)


def test_init_takes_plain_steps_from_a_model(markovia, returns, levels):
    result = markovia.json("fit returns.csv --init levels.json --max-iter 3 --tol 0")
    assert result["log_likelihood"] == mk.fit(returns, init=levels, max_iter=3, tol=None).log_likelihood
    assert result["state_names"] == ["low", "high"]


def test_doubts_about_a_fit_are_printed(markovia, returns, write):
    assert "before it converged" in markovia("fit returns.csv -s 2 --max-iter 1").stderr
    write("flat.csv", "r\n" + "0\n" * 50 + "\n".join(map(str, returns.r[:40] + 9)))
    notes = markovia.json("fit flat.csv -s 2")["notes"]
    assert notes
    assert notes[0] in markovia("fit flat.csv -s 2").stderr


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("r\n1.5\n2\noops\n4\n", "-s 2", "bad.csv, line 4, column 'r': 'oops' is not a number"),
        ("a,n\n1,1\n\n2,2.5\n9,3\n", "-s 1 --emissions poisson", "bad.csv, line 4, column 'n': "),
        ("a,b\n1,x\n5,y\n", "-s 1 -c a -c b", "there is text in 'b'"),
        ("a,b\n1,x\n5,y\n", "-s 1 -c a -c A", "named twice"),
        ("r\n1\n", "", "--states"),
        ("r\n1\n", "-s 1 --emissions poisson --form full", "--form is for Gaussians"),
        ("r\n1\n", "-s 1 --tol nan", "--tol"),
    ],
)
def test_bad_input(markovia, write, content, options, message):
    write("bad.csv", content)
    assert message in markovia.error(f"fit bad.csv {options}")


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("earthquakes.txt", "--emissions poisson -s 3", -328.5275),
        ("earthquakes.txt", "--emissions poisson -s 2 --stationary", -342.3183),
        ("geyser.csv", "-c waiting -s 2", -1092.399),
    ],
)
def test_known_answers(markovia, data_dir, name, options, expected):
    path = shlex.quote(str(data_dir / "textbook" / name))
    assert markovia.json(f"fit {path} {options}")["log_likelihood"] == pytest.approx(expected, abs=1e-3)
