import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import markovia as mk

MOVES = [[0.8, 0.2], [0.3, 0.7]]
ONE = mk.HMM(transitions=MOVES, emissions=mk.Gaussian([1, 4], variances=[1, 2]), state_names=["low", "high"])
TWO = mk.HMM(transitions=MOVES, emissions=mk.Gaussian([[0, 5], [3, 1]], variances=[1, 2]), columns=["a", "b"])
WORDS = mk.HMM(transitions=MOVES, emissions=mk.Categorical([[0.9, 0.1], [0.2, 0.8]], symbols=["a", "é"]))
COUNTS = mk.HMM(transitions=MOVES, emissions=mk.Poisson([1, 4]))
X = np.array([0.0, 1, 5, 4, 2, 3])
ROWS = np.column_stack([X, X[::-1]])


@pytest.mark.parametrize("dtype", ["f2", "f4", "g", ">f8", "i1", "u1", ">i2", "i4", "i8", "u8", object])
@pytest.mark.parametrize(
    "hmm", [ONE, COUNTS, ONE.replace(emissions=mk.Categorical(np.eye(2, 6) * 0.4 + 0.1))]
)
def test_any_numeric_type_gives_the_float64_answer(hmm, dtype):
    assert_array_equal(hmm.smooth(X.astype(dtype)), hmm.smooth(X))


def test_any_memory_layout_gives_the_same_answer():
    unaligned = np.frombuffer(b"\0" + ROWS.tobytes(), offset=1).reshape(ROWS.shape)  # and read-only
    for rows in (
        np.asfortranarray(ROWS),
        np.repeat(ROWS, 2, axis=0)[::2],
        ROWS[::-1].copy()[::-1],
        unaligned,
    ):
        assert TWO.log_likelihood(rows) == TWO.log_likelihood(ROWS)


def test_every_way_to_give_several_sequences():
    expected = [TWO.log_likelihood(ROWS[:3]), TWO.log_likelihood(ROWS[3:])]
    frame = pd.DataFrame(ROWS, columns=["a", "b"]).assign(id=list("xxxyyy"))
    for found in (
        TWO.log_likelihoods([ROWS[:3], ROWS[3:]]),
        TWO.log_likelihoods(mk.Sequences([ROWS[:3].tolist(), ROWS[3:]])),
        TWO.log_likelihoods(ROWS.reshape(2, 3, 2)),
        TWO.log_likelihoods(ROWS, lengths=[3, 3]),
        TWO.log_likelihoods(ROWS, by=[7, 7, 7, 2, 2, 2]),
        TWO.log_likelihoods([frame[:3], frame[3:][["b", "a"]]]),
        TWO.log_likelihoods(frame, by="id")[["x", "y"]],
    ):
        assert_allclose(found, expected, rtol=1e-14)


def test_every_way_to_give_symbols():
    tokens = ["a", "é", "é", "a"]
    for x in (
        "aééa",
        np.array(tokens),
        np.array(tokens, ">U1"),
        tuple(tokens),
        pd.Series(tokens, dtype="category"),
    ):
        assert WORDS.log_likelihood(x) == WORDS.log_likelihood(tokens)
    assert_array_equal(
        WORDS.log_likelihoods([tokens, ["é"]]), WORDS.log_likelihoods(mk.Sequences(["aééa", "é"]))
    )
    die = WORDS.replace(emissions=WORDS.emissions.replace(symbols=[6, 1]))
    assert (
        die.log_likelihood([6, 1, 1, 6]) == die.log_likelihood([6.0, 1, 1, 6]) == WORDS.log_likelihood(tokens)
    )


def test_every_way_to_give_a_missing_value():
    for x in ([1, None, 2], pd.Series([1, None, 2], dtype="Int64"), np.ma.array([1, 99, 2], mask=[0, 1, 0])):
        assert ONE.log_likelihood(x) == ONE.log_likelihood([1, np.nan, 2])
    expected = np.logaddexp(WORDS.log_likelihood("aaé"), WORDS.log_likelihood("aéé"))
    for x in (["a", None, "é"], ["a", np.nan, "é"], pd.Series(["a", pd.NA, "é"], dtype="string")):
        assert WORDS.log_likelihood(x) == pytest.approx(expected)


def test_pandas_in_gives_pandas_out():
    series = pd.Series(X, pd.date_range("2020-01-01", periods=6))
    pd.testing.assert_frame_equal(
        ONE.smooth(series), pd.DataFrame(ONE.smooth(X), series.index, ["low", "high"])
    )
    path = ONE.viterbi(series)
    assert path.states.index.equals(series.index)
    assert path.labels["2020-01-03"] == "high"


def test_interleaved_sequences_come_back_in_input_order():
    frame = pd.DataFrame({"id": list("xyxyyx"), "value": X})
    found, path = ONE.smooth(frame, by="id"), ONE.viterbi(frame, by="id")
    for _, part in frame.groupby("id"):
        assert_allclose(found.loc[part.index], ONE.smooth(part["value"]))
    assert ONE.log_joint(frame, path.labels, by="id") == pytest.approx(path.log_prob)
    frame.loc[2, "value"] = np.inf
    with pytest.raises(mk.DataError, match="row 2, column 'value': the value is infinite"):
        ONE.smooth(frame, by="id")


def test_split():
    sequences = mk.Sequences([X[:2], X[2:]])
    for part, x in zip(sequences.split(ONE.filter(sequences)), sequences, strict=True):
        assert_allclose(part, ONE.filter(x))


@pytest.mark.parametrize(
    ("hmm", "x", "how", "message"),
    [
        (ONE, [], {}, "empty"),
        (WORDS, "", {}, "empty"),
        (ONE, mk.Sequences([]), {}, "empty"),
        (ONE, [X, X[:0]], {}, "sequence 1 is empty"),
        (ONE, 3.0, {}, "not a value of type float"),
        (ONE, [[1, 2], [3, 4]], {}, r"np\.array\(x\).*mk\.Sequences\(x\)"),
        (ONE, X, {"lengths": [2, 2]}, "add up to 4, but the data have 6 rows"),
        (ONE, X, {"lengths": [7, -1]}, r"lengths\[1\] is -1"),
        (ONE, X, {"lengths": [2.5, 3.5]}, "whole numbers"),
        (ONE, X, {"lengths": [2**62] * 4 + [6]}, "add up to"),
        (ONE, X, {"by": "id"}, "neither a column"),
        (ONE, X, {"by": [1, 2]}, "one value for each of 6 rows"),
        (ONE, X, {"by": [1, 1, None, 2, 2, 2]}, "row 2: the sequence id is missing"),
        (ONE, [1, -np.inf], {}, "row 1: the value is infinite"),
        (ONE, [1, 1e200], {}, "row 1: 1e.200 is too large"),
        (ONE, [1, "2"], {}, "row 1: '2' is not a number"),
        (ONE, X + 1j, {}, "not a number"),
        (ONE, pd.Series(pd.date_range("2020", periods=2)), {}, "not a number"),
        (ONE, ROWS, {}, "emits 1 column.*have 2"),
        (TWO, [ROWS, X], {}, "sequence 1 has 1 columns"),
        (TWO, pd.DataFrame({"a": X}), {}, "no column 'b'"),
        (TWO, np.where(ROWS == 3, np.inf, ROWS), {}, "row 0, column 1: the value is infinite"),
        (COUNTS, [1, 2.5], {}, "row 1: 2.5 is not a count"),
        (COUNTS, [1, -1], {}, "row 1: -1 is not a count"),
        (WORDS, "aéx", {}, "row 2: unknown symbol 'x'"),
        (WORDS, ["aa", "éa"], {}, r"mk\.Sequences"),
    ],
)
def test_bad_data_are_named(hmm, x, how, message):
    with pytest.raises(mk.DataError, match=message):
        hmm.log_likelihood(x, **how)
