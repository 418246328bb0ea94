import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import soundfile
from click.testing import CliRunner

import markovia as mk
from markovia.cli import main
from tests.speech.voices import say


def run(line, status=0):
    result = CliRunner().invoke(main, ["speech", *line.split()], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch, model, rng):
    monkeypatch.chdir(tmp_path)
    model.save("model.json")
    Path("clips").mkdir()
    soundfile.write("clips/a.wav", say("aio eua", rng, pause=0.5)[0], 8000)
    soundfile.write("clips/b.flac", say("oei", rng)[0], 8000)
    Path("clips/c.wav").write_text("not audio")
    Path("clips/list.csv").write_text("Path;Transcript\na.wav;Aio, eua.\nb.flac;iau\nc.wav;aio\n")


def test_from_folders_to_words_and_times(folder):
    shutil.copytree(folder, "recordings")
    Path("recordings/aio/broken.wav").touch()
    Path("recordings/aio/._0.wav").write_text("what macOS leaves")
    assert run("train recordings -o new.json").stderr.count("Left out") == 1
    assert "c.wav" in run("recognize new.json clips -o out.csv --times times.csv").stderr
    assert Path("out.csv").read_text().splitlines() == [
        "file,words",
        "clips/a.wav,aio eua",
        "clips/b.flac,oei",
        "clips/c.wav,",
    ]
    assert pd.read_csv("times.csv")["start"][0] == pytest.approx(0.5, abs=0.04)


def test_a_table_without_a_header_keeps_words_that_look_like_values(folder):
    names = {"aio": "null", "eua": "007", "oei": "NA", "iau": "=1"}
    Path("list.csv").write_text("".join(f"{path},{names[path.parent.name]}\n" for path in folder.glob("*/*")))
    run("train list.csv -o new.json")
    assert set(mk.load("new.json").words) == set(names.values())
    assert run("recognize new.json clips/a.wav").stdout.splitlines()[1] == "clips/a.wav,null 007"


def test_align():
    assert run("align model.json clips/list.csv").stdout.count("\n") == 4
    run("align model.json clips/a.wav aio eua -o times.csv")
    assert list(pd.read_csv("times.csv")["word"]) == ["aio", "eua"]


def test_evaluate():
    found = json.loads(run("evaluate model.json clips/list.csv --json").stdout)
    assert (found["word_error_rate"], found["substitutions"], found["deletions"]) == (0.5, 1, 1)
    Path("grammar.txt").write_text("iau\n")
    assert (
        "75.00% of 4 words (1 substituted, 2 deleted"
        in run("evaluate model.json clips/list.csv --grammar grammar.txt").stdout
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("recognize hmm.json clips", "not a model from `markovia speech train`"),
        ("recognize model.json clips -o clips/a.wav", "this is an input"),
        ("recognize model.json clips --times model.json", "this is an input"),
        ("recognize model.json clips/c.wav", "clips/c.wav: this is damaged"),
        ("recognize model.json clips --lexicon hmm.json", "train with a lexicon"),
        ("train clips -o new.json", "give each word a subfolder"),
        ("train bad.csv -o new.json", "line 3"),
        ("train clips/list.csv -o new.json --states 1", "states"),
        ("align model.json clips/a.wav", "transcript is needed"),
    ],
)
def test_refusals(line, message):
    mk.HMM(transitions=[[1]], emissions=mk.Poisson([1])).save("hmm.json")
    Path("bad.csv").write_text("file,words\nclips/a.wav,aio\n,eua\n")
    assert message in run(line, 1).stderr


@pytest.mark.parametrize("header", ["file,words\n", ""])
def test_a_transcript_above_bare_digits_is_no_row_of_units(header):
    Path("list.csv").write_text(header + "a.wav,4 one\nb.wav,7\nc.wav,8\nd.wav,9\n")
    assert mk.speech.read_corpus("list.csv").transcripts == [("4", "one"), ("7",), ("8",), ("9",)]
