"""A folder with a small series and small models, and a way to run the command in it."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import markovia as mk
from markovia.cli import main


class Command:
    """Runs `markovia` on a line of arguments, and checks how it ended."""

    def __call__(self, line, stdin=None):
        result = CliRunner().invoke(main, line, input=stdin, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result

    def json(self, line, stdin=None):
        return json.loads(self(f"{line} --json", stdin).stdout, parse_constant=pytest.fail)

    def error(self, line, stdin=None):
        result = CliRunner().invoke(main, line, input=stdin, catch_exceptions=False)
        assert result.exit_code != 0
        assert result.stdout == ""
        assert result.stderr.count("Error: ") == 1
        return result.stderr.splitlines()[-1]


@pytest.fixture
def markovia(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    return Command()


@pytest.fixture
def levels(markovia):
    """levels.json: two Gaussian states for the column r."""
    emissions = mk.Gaussian([0.0, 3.0], variances=[1.0, 1.0])
    model = mk.HMM(
        start=[0.5, 0.5],
        transitions=[[0.9, 0.1], [0.2, 0.8]],
        emissions=emissions,
        state_names=["low", "high"],
        columns=["r"],
    )
    model.save("levels.json")
    return model


@pytest.fixture
def returns(markovia):
    """returns.csv: a dated series whose level changes twice."""
    r = np.random.default_rng(0).normal(size=120) + np.repeat([0, 3, 0], 40)
    frame = pd.DataFrame({"date": pd.date_range("2020-01-01", periods=120).astype(str), "r": r})
    frame.to_csv("returns.csv", index=False)
    return frame


@pytest.fixture
def weather(markovia):
    """weather.json: two categorical states, and no column names."""
    model = mk.HMM(
        start=[0.5, 0.5],
        transitions=[[0.7, 0.3], [0.4, 0.6]],
        emissions=mk.Categorical([[0.9, 0.1, 0], [0.2, 0.8, 0]], symbols=["wet", "dry", "snow"]),
        state_names=["rainy", "sunny"],
    )
    model.save("weather.json")
    return model


@pytest.fixture
def write(markovia):
    return lambda name, text: Path(name).write_text(text, encoding="utf-8")
