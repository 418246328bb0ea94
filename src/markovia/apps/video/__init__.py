"""Labelling every frame of a video from the labels of a few. See `docs/video.md`."""

from markovia.extras import require

require("video", "cv2", "PIL")

from markovia.apps.video.clips import Clip  # noqa: E402
from markovia.apps.video.files import Summary, label_files  # noqa: E402
from markovia.apps.video.propagation import LabelledFrame, next_to_label, propagate  # noqa: E402

__all__ = ["Clip", "LabelledFrame", "Summary", "label_files", "next_to_label", "propagate"]
