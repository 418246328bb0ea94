"""What holds for every command: a quick start, one message for a failure, and files left whole."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from markovia.cli import main

COMMAND = [sys.executable, "-m", "markovia"]


@pytest.mark.parametrize("arguments", [["--help"], ["fit", "--help"]])
def test_help_imports_nothing_heavy(arguments):
    run = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments], capture_output=True, text=True
    )
    imported = {line.split("|")[-1].strip() for line in run.stderr.splitlines()}
    assert run.stdout.startswith("Usage: markovia")
    assert "click" in imported
    assert not imported & {"numba", "numpy", "pandas", "rich", "scipy"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit returns.csv -s 2 -o ./returns.csv", "is an input"),
        ("fit returns.csv --init levels.json -o levels.json", "is an input"),
        ("decode levels.json returns.csv -o link.csv", "is an input"),
        ("decode levels.json returns.csv -o levels.json", "is an input"),
        ("sample levels.json -n 5 -o levels.json", "is an input"),
        ("fit returns.csv -s 2 -o nowhere/model.json", "nowhere' does not exist"),
        ("decode levels.json returns.csv -o states.xls", "not written"),
        ("decode levels.json returns.csv -c date -o old.csv", "line 2, column 'date'"),
        ("fit returns.csv -s 2 -c none -o old.csv", "no column 'none'"),
        ("decode returns.csv levels.json -o old.csv", "returns.csv"),
        ("score levels.json absent.csv", "does not exist"),
    ],
)
def test_a_failure_changes_no_file(markovia, returns, levels, write, line, message):
    write("old.csv", "old")
    Path("link.csv").symlink_to("returns.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in markovia.error(line)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_standard_input_counts_as_an_input(returns):
    with open("returns.csv") as data:
        run = subprocess.run(
            [*COMMAND, "fit", "-", "-s", "2", "-o", "returns.csv"], stdin=data, capture_output=True
        )
    assert run.returncode == 1
    assert b"is an input" in run.stderr


def test_ctrl_c_while_writing_leaves_the_old_output(levels, write, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    write("old.csv", "old")
    monkeypatch.setattr(os, "fsync", interrupt)
    result = CliRunner().invoke(main, "sample levels.json -n 5 -o old.csv")
    assert (result.exit_code, result.stderr.split()[-1]) == (130, "Interrupted.")
    assert Path("old.csv").read_text() == "old"
    assert sorted(os.listdir()) == ["levels.json", "old.csv"]


def test_a_closed_pipe_ends_quietly(levels):
    line = [*COMMAND, "sample", "levels.json", "-n", "200000"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"r,true_state\n"
        process.stdout.close()
        assert b"Error" not in process.stderr.read()
    assert process.returncode == 1
