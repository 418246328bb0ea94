"""`markovia score`."""

import pytest
from scipy.stats import poisson

import markovia as mk


def test_each_sequence_and_the_sum(markovia, weather, write):
    write("sky.csv", "town,sky\nOslo,wet\nRome,dry\nOslo,dry\n")
    result = markovia.json("score weather.json sky.csv --by town")
    oslo, rome = weather.log_likelihood(["wet", "dry"]), weather.log_likelihood(["dry"])
    assert result["log_likelihood"] == pytest.approx(oslo + rome)
    assert result["sequences"] == [
        {"name": "Oslo", "n_rows": 2, "log_likelihood": pytest.approx(oslo)},
        {"name": "Rome", "n_rows": 1, "log_likelihood": pytest.approx(rome)},
    ]
    assert f"Log-likelihood {oslo + rome:.6f}" in markovia("score weather.json sky.csv --by town").stdout


def test_an_empty_line_in_one_column_is_a_missing_step(markovia):
    emissions = mk.Gaussian([0.0, 5.0], variances=[1.0, 1.0])
    mk.HMM(start=[0.5, 0.5], transitions=[[0.9, 0.1], [0.1, 0.9]], emissions=emissions).save("m.json")
    assert markovia.json("score m.json -", "x\n0\n\n5\n")["log_likelihood"] == pytest.approx(
        -4.245788721672628
    )


def test_impossible_data_is_still_strict_json(markovia, weather):
    result = markovia.json("score weather.json -", "wet snow")
    assert (result["log_likelihood"], result["possible"]) == (None, False)
    assert "-inf" in markovia("score weather.json -", "wet snow").stdout


def test_columns_match_by_name_in_any_order(markovia, write):
    model = mk.HMM(start=[1.0], transitions=[[1.0]], emissions=mk.Poisson([[1.0, 9.0]]), columns=["a", "b"])
    model.save("m.json")
    write("counts.csv", "B,extra,a\n8,x,0\n")
    for options in ("", "-c b -c a"):
        result = markovia.json(f"score m.json counts.csv {options}")
        assert result["log_likelihood"] == pytest.approx(poisson.logpmf([0, 8], [1, 9]).sum())
