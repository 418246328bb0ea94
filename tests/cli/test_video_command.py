from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from markovia.apps import video
from markovia.apps.video import appearance

NAMES = ["f1", "f2", "f10", "f11"]
TRUTH = np.zeros((4, 40, 56), np.uint8)
for t in range(4):
    TRUTH[t, 10:26, 4 + 4 * t : 20 + 4 * t] = 1


@pytest.fixture(autouse=True)
def clip(markovia, monkeypatch):
    monkeypatch.setattr(appearance, "_FIRST_STEPS", 50)
    Path("frames").mkdir()
    ground = np.random.default_rng(0).integers(60, 140, (40, 56, 3), np.uint8)
    writer = cv2.VideoWriter("clip.avi", cv2.VideoWriter.fourcc(*"MJPG"), 12, (56, 40))
    for name, mask in zip(NAMES, TRUTH, strict=True):
        frame = np.where(mask[..., None], np.uint8([220, 40, 40]), ground)
        Image.fromarray(frame).save(f"frames/{name}.png")
        writer.write(frame[..., ::-1].copy())
    writer.release()
    Image.fromarray(TRUTH[0]).save("first.png")
    Image.fromarray(TRUTH[-1]).save("last.png")


def read(path):
    with Image.open(path) as image:
        image.load()
        return image


def everything():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def test_masks_confidence_and_overlay(markovia):
    Path("frames/notes.txt").write_text("no frame")
    Path("frames/._f1.png").write_text("nor this")
    result = markovia.json("video frames first.png -o out/masks --confidence sure --overlay seen.mp4")
    assert list(result["confidence"]) == NAMES
    assert result["label_next"] in NAMES[1:]
    assert {file.name for file in Path("out/masks").iterdir()} == {f"{name}.png" for name in NAMES}
    for name, truth in zip(NAMES, TRUTH, strict=True):
        assert (np.asarray(read(f"out/masks/{name}.png")) == truth).mean() > 0.98
        assert np.mean(read(f"sure/{name}.png")) / 255 == pytest.approx(result["confidence"][name], abs=0.002)
    seen = list(video.Clip("seen.mp4"))
    assert len(seen) == 4
    assert seen[3][14:22, 20:28, 2].mean() > 100  # the red square is painted blue


@pytest.mark.parametrize(
    "values",
    [
        np.array([False, True]),
        np.uint8([3, 200]),
        np.uint16([0, 40000]),
        np.uint8([(0, 128, 0), (128, 0, 0)]),
        np.uint8([(0, 0, 0, 0), (0, 0, 0, 255)]),
    ],
    ids=["binary", "grey", "16-bit", "colour", "alpha"],
)
def test_label_values_are_kept(markovia, values):
    Image.fromarray(values[TRUTH[0]]).save("first.png")
    markovia("video frames first.png -o out")
    written = read("out/f11.png")
    assert written.mode == read("first.png").mode
    assert (np.asarray(written) == values[TRUTH[3]]).mean() > 0.98


def test_a_palette_is_kept(markovia):
    mask = Image.fromarray(2 * TRUTH[0])
    mask.putpalette([0, 0, 0, 1, 2, 3, 250, 0, 9])
    mask.save("first.png", transparency=0)
    markovia("video frames first.png -o out")
    written = read("out/f11.png")
    assert (written.mode, written.getpalette()[6:9], written.info["transparency"]) == ("P", [250, 0, 9], 0)
    assert (np.asarray(written) == 2 * TRUTH[3]).mean() > 0.98


def test_a_video_file_and_a_second_run(markovia):
    said = markovia("video clip.avi first.png --at 3 last.png -o out").stdout
    assert "Wrote 4 masks with 2 labels" in said
    assert "Labelled frames: 00000, 00003" in said
    assert (np.asarray(read("out/00002.png")) == TRUTH[2]).mean() > 0.97
    assert markovia.json("video clip.avi --last last.png -o out")["labelled"] == ["00003"]


def test_masks_find_their_frames(markovia):
    Path("given").mkdir()
    Image.fromarray(TRUTH[2]).save("given/f10.png")
    Path("first.png").rename("frames/first.png")
    result = markovia.json("video frames frames/first.png given --at f11.png last.png -o out")
    assert (result["labelled"], result["label_next"]) == (["f1", "f10", "f11"], "f2")


def cut(path, share):
    whole = Path(path).read_bytes()
    Path(path).write_bytes(whole[: int(share * len(whole))])


def own_labels():
    Path("out").mkdir()
    Image.fromarray(TRUTH[1]).save("out/f2.png")


@pytest.mark.parametrize(
    ("prepare", "line", "message"),
    [
        (lambda: Image.new("L", (9, 8)).save("first.png"), "", "first.png: the mask is 9 x 8 pixels, but"),
        (lambda: cut("frames/f11.png", 0.5), "", "f11.png: this cannot be read"),
        (lambda: cut("frames/f2.png", 0), "--overlay a.avi", "f2.png: this cannot be read"),
        (lambda: Image.new("L", (9, 8)).save("frames/f3.png"), "", "f3.png: this frame is 9 x 8"),
        (lambda: read("frames/f1.png").save("frames/f1.jpg"), "", "masks of one name"),
        (lambda: read("first.png").save("first.png", "JPEG"), "", "JPEG blurs"),
        (lambda: read("last.png").convert("RGB").save("last.png"), "--last last.png", "save them all alike"),
        (lambda: Path("out").symlink_to("frames"), "--overwrite", "out: this is also an input"),
        (lambda: Path("out").touch(), "", "a file, not a folder"),
        (own_labels, "", "f2.png: this is no earlier result"),
        (own_labels, "out/f2.png --overwrite", "f2.png: this is also an input"),
        (None, "--confidence frames/", "also an input"),
        (None, "--confidence ./out", "two outputs"),
        (None, "--overlay a.gif", "ends in one of"),
        (None, "--overlay nowhere/a.avi", "No such folder"),
        (None, "last.png", "frame f1 already has the mask"),
        (None, "--at 3 last.png", "there is no frame 3; they run from f1 to f11"),
        (None, "--ignore 1,2,3", "one number"),
    ],
)
def test_refusals_change_nothing(markovia, prepare, line, message):
    if prepare:
        prepare()
    before = everything()
    assert message in markovia.error(f"video frames first.png -o out {line}")
    assert everything() == before


def test_bad_videos(markovia):
    assert "also an input" in markovia.error("video clip.avi first.png -o out --overlay clip.avi")
    cut("clip.avi", 0.65)
    assert "damaged or cut short" in markovia.error("video clip.avi first.png -o out")
    Path("clip.avi").write_text("no video")
    assert "cannot be read as a video" in markovia.error("video clip.avi first.png -o out")


def test_overwrite_replaces_other_images(markovia):
    own_labels()
    markovia("video frames first.png -o out --overwrite")
    assert read("out/f2.png").info["Software"] == "Markovia"
