import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import markovia as mk
from markovia.apps.classify.cases import Cases
from markovia.estimators import SequenceClassifier
from tests.cli.conftest import markovia  # noqa: F401

SHAPES = {
    "rise": lambda t: 2 * t - 1,
    "fall": lambda t: 1 - 2 * t,
    "=bump": lambda t: 2 * np.sin(np.pi * t) - 1,
}


def examples(each, seed, shapes=SHAPES):
    """Rising and falling take the same values, so only their order tells them apart."""
    rng, labels = np.random.default_rng(seed), list(shapes) * each
    steps = [np.linspace(0, 1, rng.integers(10, 15)) for _ in labels]
    clean = [np.column_stack([shapes[label](t), 0 * t]) for label, t in zip(labels, steps, strict=True)]
    return [x + rng.normal(0, 0.15, x.shape) for x in clean], labels


def long_form(x, labels):
    frames = (
        pd.DataFrame(v, columns=["x", "y"]).assign(id=f"s{k}", label=labels[k]) for k, v in enumerate(x)
    )
    return pd.concat(frames, ignore_index=True)


@pytest.fixture(scope="module")
def model():
    return mk.classify.train(long_form(*examples(8, 0)), "label", by="id", folds=2)


def test_new_sequences_are_labelled_despite_gaps(model):
    x, labels = examples(10, 1)
    for sequence in x:
        sequence[3, 0] = sequence[6] = np.nan
    found = model.apply(x)
    assert list(found["label"]) == labels
    np.testing.assert_allclose(found.filter(like="p_").sum(axis=1), 1)
    assert 0.8 < found.filter(like="p_").max(axis=1).mean() < 0.999


def test_a_sequences_result_does_not_depend_on_the_others(model):
    x = examples(2, 2)[0]
    np.testing.assert_allclose(
        model.apply(x).iloc[4, 1:].astype(float), model.apply([x[4]]).iloc[0, 1:].astype(float)
    )


def test_very_short_and_empty_sequences_do_not_lose_the_batch(model):
    found = model.apply([np.zeros((1, 2)), np.full((4, 2), np.nan), examples(1, 3)[0][0]])
    assert list(found["label"][1:]) == [None, "rise"]
    assert np.isfinite(found.iloc[:, 1:].to_numpy()).all()


def test_what_fits_no_class_is_rejected(model):
    strangers = examples(10, 4, {"dip": lambda t: 1 - 2 * np.sin(np.pi * t)})[0]
    assert model.apply(strangers, reject=0.05)["label"].isna().all()
    assert model.apply([v + np.array([0, 9]) for v in examples(2, 4)[0]], reject=0.05)["label"].isna().all()
    assert model.apply(examples(10, 5)[0], reject=0.05)["label"].isna().mean() < 0.25


def test_examples_are_spotted_between_stretches_of_noise(model):
    (x, labels), rng = examples(2, 6), np.random.default_rng(0)
    stream = np.vstack([part for v in x for part in (rng.normal(0, [0.7, 1], (20, 2)), v)])
    found = model.spot(stream)
    assert list(found["label"]) == labels
    np.testing.assert_allclose(found["end"], np.cumsum([20 + len(v) for v in x]) - 1, atol=3)
    assert model.spot(rng.normal(0, 3, (50, 2))).empty


def test_deltas_stop_at_the_ends_of_sequences():
    values = np.array([[0.0], [2], [4], [100], [np.nan], [90]])
    slopes = Cases(values, np.array([3, 3])).with_deltas(1).values[:, 1]
    np.testing.assert_array_equal(slopes, [1, 2, 1, 0, np.nan, 0])


def test_saving_and_pickling_are_exact(model, tmp_path):
    model.save(tmp_path / "model.json")
    assert mk.load(tmp_path / "model.json") == model == pickle.loads(pickle.dumps(model))
    with pytest.raises(mk.ModelError, match="models must be"):
        model.replace(models=model.models[1:])


def test_bad_input_names_its_cause(model):
    x, labels = examples(2, 0)
    with pytest.raises(mk.DataError, match="'lone' has one example"):
        mk.classify.train([*x, x[0]], [*labels, "lone"])
    with pytest.raises(mk.DataError, match="two classes or more"):
        mk.classify.train(x, ["a"] * 6)
    with pytest.raises(mk.DataError, match=r"takes 2 channel\(s\), but the data have 1"):
        model.apply([v[:, :1] for v in x])


def test_it_is_a_scikit_learn_classifier_and_ignores_units_and_constant_channels():
    def scaled(x):
        return [v * [1e6, 0] + 1e8 for v in x]

    x, labels = examples(2, 0)
    estimator = clone(SequenceClassifier(folds=2)).fit(scaled(x), labels)
    x, labels = examples(5, 1)
    assert estimator.score(scaled(x), labels) == 1
    assert list(estimator.classes_) == sorted(SHAPES)


HEADER = "# about\n@problemName t\n@classLabel true a B\n"


def test_ts_files_hold_gaps_unequal_lengths_and_time_stamps(tmp_path):
    path = tmp_path / "x.ts"
    path.write_text(f"\ufeff{HEADER}@DATA\n1,?,3:4,5:a\n\n7,NaN:8,?: b\n", "utf-8", newline="\r\n")
    x, labels = mk.classify.read_ts(path)
    np.testing.assert_array_equal(x[0], [[1, 4], [np.nan, 5], [3, np.nan]])
    assert (x[1].tolist(), labels) == ([[7, 8]], ["a", "B"])
    path.write_text(f"{HEADER}@timeStamps true\n@data\n(2007-01-01 00:00:00,1.5),(2007-01-01 00:01:00,2):a\n")
    assert mk.classify.read_ts(path)[0][0].tolist() == [[1.5], [2]]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1,x:2:a", "'x'"),
        ("1:a", "1 channel"),
        ("1:2:c", "does not list"),
        ("1:inf:a", "infinite"),
        ("1:2", "'2'"),
    ],
)
def test_a_malformed_line_is_named(tmp_path, line, cause):
    (tmp_path / "x.ts").write_text(f"{HEADER}@data\n1:2:a\n{line}\n")
    with pytest.raises(mk.MarkoviaError, match=rf"x\.ts, line 6: .*{cause}"):
        mk.classify.read_ts(tmp_path / "x.ts")


def test_the_commands_go_from_files_to_labels(markovia, model):  # noqa: F811
    x, labels = examples(3, 0)
    rows = (":".join([*(",".join(map(str, c)) for c in v.T), k]) for v, k in zip(x, labels, strict=True))
    Path("train.ts").write_text("@classLabel true rise fall =bump\n@data\n" + "\n".join(rows))
    assert markovia.json("classify train train.ts -o model.json --folds 2")["classes"] == sorted(SHAPES)
    table = long_form(*examples(2, 1))
    table.to_csv("test.csv", index=False)
    assert "6 of 6" in markovia("classify apply model.json test.csv -o out.csv").stderr
    out = pd.read_csv("out.csv")
    assert list(out.columns) == ["id", "label", "typicality", "p_=bump", "p_fall", "p_rise"]
    assert list(out["label"][:3]) == ["rise", "fall", "'=bump"]

    model.save("named.json")
    table[["y", "x"]].to_csv("stream.csv", index=False)
    markovia("classify spot named.json stream.csv -o found.csv --verbatim")
    assert list(pd.read_csv("found.csv")["label"]) == list(SHAPES) * 2

    model.models[0].save("plain.json")
    assert "not a model from" in markovia.error("classify apply plain.json test.csv")
    table.loc[3, "label"] = "fall"
    table.to_csv("mixed.csv", index=False)
    assert "line 5, column 'label': the label changes" in markovia.error("classify train mixed.csv -o m.json")


def test_japanese_vowels(data_dir):
    model = mk.classify.train(*mk.classify.read_ts(data_dir / "gestures/JapaneseVowels_TRAIN.ts.gz"))
    x, labels = mk.classify.read_ts(data_dir / "gestures/JapaneseVowels_TEST.ts.gz")
    assert (model.apply(x)["label"] == labels).mean() >= 0.981
