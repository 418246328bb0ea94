"""Every command on every kind of file, and what its outputs hold."""

import datetime
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import markovia as mk

COMMANDS = [
    "fit {} -s 2",
    *(f"{name} levels.json {{}}" for name in ("score", "forecast", "check", "summary")),
]


def german(frame, path):
    frame = frame.assign(date=pd.to_datetime(frame.date).dt.strftime("%d.%m.%Y"), Ort="Köln")[::-1]
    with open(path, "w", encoding="cp1252", newline="") as file:
        file.write("Messwerte;;\r\n;;\r\n")
        frame.to_csv(file, sep=";", decimal=",", index=False, lineterminator="\r\n")


SAVERS = {
    "german.csv": german,
    "data.xlsx": lambda frame, path: frame.astype({"date": "M8[s]"}).to_excel(path, index=False, startrow=2),
    "data.parquet": lambda frame, path: frame.sample(frac=1, random_state=0).to_parquet(path),
}


@pytest.fixture
def clean(returns):
    frame = returns.round(6)
    frame.to_csv("returns.csv", index=False)
    return frame


@pytest.mark.parametrize("name", SAVERS)
def test_each_command_gives_what_a_clean_file_gives(markovia, levels, clean, name):
    SAVERS[name](clean, name)
    for command in COMMANDS:
        assert markovia.json(command.format(name)) == markovia.json(command.format("returns.csv"))
    markovia(f"decode levels.json {name} -o found.csv")
    markovia("decode levels.json returns.csv -o expected.csv")
    found, expected = (
        pd.read_csv(f"{f}.csv").sort_values("r", ignore_index=True) for f in ("found", "expected")
    )
    pd.testing.assert_frame_equal(found[["r", "state", "p_low"]], expected[["r", "state", "p_low"]])


def test_typed_outputs_have_numbers_dates_and_codes(markovia, levels, write):
    write("in.csv", "date;zip;r;volume;note\n2020-01-01;00701;0,5;1.200;=A1\n2020-01-02;10115;;7;\n")
    markovia("decode levels.json in.csv --probabilities none -o out.xlsx")
    assert list(openpyxl.load_workbook("out.xlsx").active.values) == [
        ("date", "zip", "r", "volume", "note", "state"),
        (datetime.datetime(2020, 1, 1), "00701", 0.5, 1200, "=A1", "low"),
        (datetime.datetime(2020, 1, 2), "10115", None, 7, None, "low"),
    ]
    markovia("impute levels.json in.csv -o out.parquet")
    filled = pd.read_parquet("out.parquet")
    assert filled.r.tolist() == pytest.approx(levels.impute([0.5, None]))
    assert (filled.zip[0], filled.volume[0], filled.date[0]) == ("00701", 1200, datetime.date(2020, 1, 1))
    assert "2020-01-01,00701,0.5,1200,'=A1,low" in markovia("decode levels.json in.csv").stdout


def test_a_stream_reads_workbooks_and_titles_but_writes_only_text(markovia, levels, clean, write):
    SAVERS["data.xlsx"](clean, "data.xlsx")
    write("titled.csv", "Returns\n\n" + clean.to_csv(index=False))
    expected = markovia("decode levels.json returns.csv --stream").stdout
    for name in ("data.xlsx", "titled.csv"):
        assert markovia(f"decode levels.json {name} --stream").stdout == expected
    assert "leave out --stream" in markovia.error("decode levels.json returns.csv --stream -o out.xlsx")


def test_fasta_decodes_to_bed(markovia, write):
    mk.HMM(
        start=[1, 0, 0],
        transitions=[[0.9, 0.1, 0], [0, 0, 1], [0, 0, 0.9]],
        end=[0, 0, 0.1],
        emissions=mk.Categorical([[0.25] * 4, [0.05, 0, 0.95, 0], [0.4, 0.1, 0.1, 0.4]], symbols="ACGT"),
        state_names=["exon", "splice site", "intron"],
    ).save("splice.json")
    write("dna.fa", ">eddy 2004\r\nCTTCATGTGAAAGcagac\r\ngtaagTCA\r\n>short\nNGT\n")
    markovia("decode splice.json dna.fa -o out.bed")
    lines = [line.split("\t") for line in Path("out.bed").read_text().splitlines()]
    assert [" ".join(line[:4]) for line in lines] == [
        *("eddy 0 18 exon", "eddy 18 19 splice_site", "eddy 19 26 intron"),
        *("short 0 1 exon", "short 1 2 splice_site", "short 2 3 intron"),
    ]
    assert lines[1][4] == "462"
    fitted = markovia.json("fit dna.fa -s 1")
    assert (fitted["emission_tables"][0]["headers"], fitted["n_missing"]) == (list("ACGT"), 1)
    assert "cannot be BED" in markovia.error("sample splice.json -o drawn.bed")
