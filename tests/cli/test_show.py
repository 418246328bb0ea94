"""`markovia show`."""

import numpy as np
import pytest

import markovia as mk


def rows(result):
    return [line.split() for line in result.stdout.splitlines()]


def save(transitions, **options):
    n = len(transitions)
    mk.HMM(
        start=[1 / n] * n, transitions=transitions, emissions=mk.Poisson(np.arange(1.0, n + 1)), **options
    ).save("m.json")


def test_tables(markovia, levels):
    shown = rows(markovia("show levels.json"))
    assert ["low", "0.9000", "0.1000"] in shown
    assert ["low", "0.5000", "0.6667", "10"] in shown
    assert ["high", "0.5000", "0.3333", "5"] in shown


def test_json(markovia, levels):
    result = markovia.json("show levels.json")
    assert result["transitions"] == [[0.9, 0.1], [0.2, 0.8]]
    assert result["stationary_distributions"] == [pytest.approx([2 / 3, 1 / 3])]
    assert result["dwell_times"] == pytest.approx([10, 5])


@pytest.mark.parametrize(
    ("transitions", "end", "words", "dwell"),
    [
        ([[1, 0], [0, 1]], None, "trapped in 2 sets", [None, None]),
        ([[0, 1], [1, 0]], None, "period 2", [1, 1]),
        ([[0.5, 0.5], [0, 0.5]], [0, 0.5], "Every path ends", [2, 2]),
    ],
)
def test_chains_with_no_single_limit(markovia, transitions, end, words, dwell):
    save(transitions, end=end)
    assert words in markovia("show m.json").stdout
    assert markovia.json("show m.json")["dwell_times"] == dwell


def test_a_wide_table_loses_no_digits(markovia):
    save(np.full((20, 20), 0.05))
    printed = markovia("show m.json").stdout
    assert printed.count("0.0500") == 20 * 20 + 2 * 20
    assert max(map(len, printed.splitlines())) <= 80


def test_a_large_alphabet_shows_its_likeliest_symbols(markovia):
    emissions = mk.Categorical([[0.005] * 100 + [0.5]], symbols=[f"w{k}" for k in range(101)])
    mk.HMM(start=[1], transitions=[[1]], emissions=emissions).save("m.json")
    printed = markovia("show m.json")
    assert rows(printed)[5][:5] == ["0", "w100", "0.5000", "w0", "0.0050"]
    assert "w50" not in printed.stdout


def test_a_plain_chain_is_shown_and_sampled_but_not_decoded(markovia):
    mk.MarkovChain([[0, 1], [1, 0]], start=[1, 0], state_names=[3, 7]).save("m.json")
    assert ["3", "0", "1"] in rows(markovia("show m.json"))
    assert markovia("sample m.json -n 3").stdout == "true_state\n3\n7\n3\n"
    assert "plain Markov chain" in markovia.error("decode m.json -", "3 7")


def test_names_are_neither_markup_nor_terminal_codes(markovia):
    save([[0.5, 0.5]] * 2, state_names=["[/b]:smile:", "\x1b[2J"], columns=["[red]"])
    printed = markovia("show m.json").stdout
    assert all(name in printed for name in ("[/b]:smile:", r"\x1b[2J", "[red]"))
    assert "\x1b" not in printed
