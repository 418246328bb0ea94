"""`markovia fit`."""

import gzip
import shlex
from pathlib import Path

import numpy as np
import pytest

import markovia as mk
from markovia.priors import InverseGamma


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
    assert "Left out 'column1' (a row index)" in result.stderr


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


def test_a_range_of_states_is_ranked_and_the_best_is_saved(markovia, returns):
    result = markovia.json("fit returns.csv --states 1-3 -o model.json")
    expected = mk.select(returns[["r"]], n_states=[1, 2, 3], seed=0)
    assert [row["bic"] for row in result["selection"]] == pytest.approx(expected.table.bic.tolist())
    assert mk.load("model.json") == expected.best.model
    text = markovia("fit returns.csv -s 1,2 --criterion cv --folds 2").stdout
    assert "Ranked by CV" in text
    assert "reached this optimum" in text


def test_labels_and_weights_follow_their_rows(markovia, returns):
    frame = returns.assign(regime=np.repeat(["calm", "wild", "calm"], 40), id=[1, 2] * 60, w=[1, 3] * 60)
    frame[::-1].to_csv("tagged.csv", index=False)
    result = markovia("fit tagged.csv --labels regime --weights w --by id --smoothing 1 -o model.json")
    expected = mk.fit(frame.drop(columns="date"), known_states="regime", weights="w", by="id", smoothing=1)
    assert "Counted in one pass" in result.stdout
    assert mk.load("model.json").state_names == ("calm", "wild")
    np.testing.assert_allclose(mk.load("model.json").transitions, expected.model.transitions)
    frame.assign(regime=frame.regime.where(frame.index % 10 == 0)).to_csv("few.csv", index=False)
    assert markovia.json("fit few.csv -c r --labels regime")["n_iter"] > 0


def test_a_tagger_takes_a_word_never_seen(markovia, write):
    write("train.csv", "s,word,tag\n1,the,D\n1,dog,N\n1,runs,V\n2,the,D\n2,cat,N\n2,sleeps,V\n")
    write("new.csv", "word\nthe\nfox\nruns\n")
    markovia("fit train.csv --by s --labels tag --unknown --smoothing 1 -o tagger.json")
    assert markovia.json("decode tagger.json new.csv")["state"] == ["D", "N", "V"]


def test_knowledge_reaches_the_library(markovia, returns, levels):
    line = "--freeze means=high --freeze transitions=low,low --prior variances=inverse-gamma:5,2"
    markovia(f"fit returns.csv --init levels.json {line} --method viterbi -o model.json")
    known = {"frozen": {"means": [1], "transitions": [(0, 0)]}, "priors": {"variances": InverseGamma(5, 2)}}
    assert mk.load("model.json") == mk.fit(returns, init=levels, method="viterbi", **known).model
    result = markovia.json("fit returns.csv -s 3 --chain left-to-right --tie 0,2")
    assert result["n_parameters"] == 2 + 4
    assert np.diff(np.array(result["transitions"]).diagonal()[:2]) == pytest.approx(0, abs=0.01)
    assert markovia.json("fit returns.csv -s 2 --forbid 1,0")["transitions"][1] == [0, 1]


@pytest.mark.parametrize(
    ("options", "kind"),
    [
        ("-c n --emissions negative-binomial", "negative_binomial"),
        ("-c n --trials 9", "binomial"),
        ("-c n --emissions zero-inflated-poisson", "zero_inflated"),
        ("-c n --emissions poisson --components 2", "mixture"),
        ("-c r -c sky --emissions gaussian,categorical", "independent"),
    ],
)
def test_families_by_name(markovia, returns, options, kind):
    frame = returns.assign(n=returns.r.abs().astype(int), sky=np.where(returns.r > 1, "dry", "wet"))
    frame.to_csv("all.csv", index=False)
    result = markovia.json(f"fit all.csv -s 2 --restarts 1 --max-iter 3 {options} -o model.json")
    assert result["emissions"] == kind
    score = markovia.json("score model.json all.csv")["log_likelihood"]
    assert score == pytest.approx(result["log_likelihood"])


def test_a_summary_respects_frozen_values(markovia, returns, levels):
    line = "fit returns.csv --init levels.json --freeze means --summary"
    summary = markovia.json(line)["summary"]
    expected = mk.fit(returns, init=levels, frozen="means")
    assert summary["n_parameters"] == 5
    assert len(summary["parameters"]) == len(expected.confidence_intervals())
    assert str(expected.summary()).splitlines()[-1] in markovia(line).stdout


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
        ("r\n1\n", "-s 3-1", "a range like 1-6"),
        ("r\n1\n", "-s 1 --emissions normal", "'normal' is not one of"),
        ("r\n1\n", "-s 1 --emissions binomial", "need --trials"),
        ("r\n1\n", "-s 1 --emissions gamma,beta", "the families take 2 columns"),
        ("r\n1\n", "-s 1 --prior means=normal:1", "normal:MEAN,VARIANCE"),
        ("r\n1\n", "-s 1 --freeze means", "--init"),
        ("r\n1\n", "-s 1 --forbid 0,7", "there is no state 7"),
        ("r,t\n1,a\n", "--labels t -c t", "cannot also be labels"),
        ("r,t\n1,a\n2,b\n7,a\n", "--labels t --forbid b,a", "line 4, column 't': the known states move"),
        ("r,w\n1,1\n5,-1\n", "-s 1 --weights w", "line 3, column 'w': the weight is -1"),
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
