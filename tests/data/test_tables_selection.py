"""Which columns are modelled, and in what order."""

import numpy as np
import pandas as pd
import pytest

from markovia.data.columns import choose_columns
from markovia.data.files import FileError
from markovia.data.reading import read_table
from markovia.data.selection import holds_numbers, select
from markovia.data.tables import ReadOptions
from markovia.errors import DataError

N = 40
VALUES = np.random.default_rng(0).normal(size=N).round(4)
DAYS = pd.date_range("1999-12-20", periods=N)


@pytest.fixture
def table_of(tmp_path):
    def table_of(columns, **options):
        path = tmp_path / "data.csv"
        pd.DataFrame(columns).to_csv(path, index=False)
        return read_table(str(path), ReadOptions(**options))

    return table_of


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("", range(N)),
        ("k", range(1, N + 1)),
        ("k", np.arange(N) % 10),
        ("k", np.arange(N) * 0.02),
        ("k", DAYS.strftime("%Y%m%d")),
        ("when", DAYS.strftime("%d.%m.%Y")),
        ("Year", np.arange(N) // 12 + 1990),
        ("customerId", np.arange(N) * 7919 % 101),
        ("order_id", np.arange(N) * 7919 % 101),
        ("code", [f"x{k}" for k in range(N)]),
        ("true_state", np.arange(N) // 7 % 2),
        ("remark", [""] * N),
    ],
)
def test_labels_of_rows_are_not_chosen(table_of, name, cells):
    chosen, notes = choose_columns(table_of({name: cells, "r": VALUES}), numeric=None, by=None)
    assert chosen == [1]
    assert notes[0].startswith(f"Left out {name or 'column1'!r}")


def test_text_is_chosen_when_there_are_no_numbers(table_of):
    sky = ["wet", "dry"] * (N // 2)
    table = table_of({"date": DAYS, "town": "Bergen", "sky": sky})
    assert choose_columns(table, numeric=None, by=None)[0] == [2]
    with pytest.raises(FileError, match="choose among 'a', 'b' with --column"):
        choose_columns(table_of({"a": sky, "b": sky}), numeric=None, by=None)
    with pytest.raises(FileError, match="no column looks like observations"):
        choose_columns(table_of({"date": DAYS}), numeric=None, by=None)


@pytest.mark.parametrize(
    "cells", [["1", "2", "oops", "1"], ["5%", "6%", "5%", "7%"], ["5-", "6-", "5-", "7"]]
)
def test_faulty_numbers_do_not_become_symbols(table_of, cells):
    assert holds_numbers(table_of({"r": cells}), [0])


@pytest.mark.parametrize(
    "dates",
    [
        *(
            DAYS.strftime(f)
            for f in ("%Y-%m-%d", "%m/%d/%Y", "%d/%m/%Y", "%d.%m.%y", "%b %d, %Y", "%d-%b-%y")
        ),
        DAYS.strftime("%Y%m%d"),
        DAYS.strftime("%Y-%m-%dT%H:%M:%S+01:00"),
        pd.date_range("2001-01-01", periods=N, freq="MS").strftime("%d/%m/%Y"),
        pd.date_range("2001-01-01", periods=N, freq="MS").strftime("%b-%y"),
        pd.date_range("2001-01-01", periods=N, freq="min").strftime("%H:%M"),
        [f"{1990 + k // 4}Q{k % 4 + 1}" for k in range(N)],
        [f"Q{k % 4 + 1} {1990 + k // 4}" for k in range(N)],
        range(1900, 1900 + N),
    ],
    ids=lambda dates: str(dates[1]),
)
@pytest.mark.parametrize("step", [1, -1], ids=["oldest first", "newest first"])
def test_the_model_sees_the_oldest_row_first(table_of, dates, step):
    observed = select(table_of({"date": list(dates)[::step], "r": VALUES[::step]}), [1], numeric=True)
    assert observed.values[0].tolist() == VALUES.tolist()
    assert observed.in_file_order(observed.values[0]).tolist() == VALUES[::step].tolist()
    assert bool(observed.notes) == (step == -1)


def test_shuffled_dates_are_refused_unless_the_order_is_meant(table_of):
    columns = {"date": np.random.default_rng(0).permutation(DAYS), "r": VALUES}
    with pytest.raises(FileError, match=r"column 'date': the rows are not in time order.*--keep-order"):
        select(table_of(columns), [1], numeric=True)
    assert select(table_of(columns, keep_order=True), [1], numeric=True).values[0].tolist() == VALUES.tolist()


def test_interleaved_sequences_are_gathered_and_errors_find_their_line(table_of):
    table = table_of({"who": ["b", "a", "b ", "a", "b"], "year": [3, 3, 2, 2, 1], "r": [30, 3, 20, 2, 10]})
    observed = select(table, [2], numeric=True, by=0)
    assert observed.sequence_names == ["b", "a"]
    assert observed.lengths.tolist() == [3, 2]
    assert observed.values[0].tolist() == [10, 20, 30, 2, 3]
    with pytest.raises(FileError, match="line 5, column 'r': odd"), observed.locating_errors(["r"]):
        raise DataError("odd", row=3, column="r")


def test_a_column_with_no_values_is_refused(table_of):
    with pytest.raises(FileError, match="column 'r': every value is missing"):
        select(table_of({"year": [1, 2], "r": ["", "NA"]}), [1], numeric=True)


def test_every_row_names_its_sequence(table_of):
    with pytest.raises(FileError, match="line 3, column 'who': this row does not name its sequence"):
        select(table_of({"who": ["a", "", "a"], "r": [1, 5, 2]}), [1], numeric=True, by=0)


def test_doubtful_symbols_are_pointed_out(table_of):
    notes = select(table_of({"sky": ["wet", "NA", "Wet", "dry"]}), [0], numeric=False).notes
    assert "--missing NA" in notes[0]
    assert notes[1].startswith("'wet', 'Wet' differ only")
