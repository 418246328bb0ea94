"""Convolutional codes. See `docs/codes.md`."""

from markovia.apps.codes.code import Code
from markovia.apps.codes.distances import Spectrum, uncoded_error_rate
from markovia.apps.codes.files import Transfer, decode_file, encode_file
from markovia.apps.codes.plot import plot_error_rates
from markovia.apps.codes.presets import PRESETS, preset
from markovia.apps.codes.simulation import ErrorRate, simulate
from markovia.apps.codes.streams import StreamDecoder, StreamEncoder

__all__ = [
    "PRESETS",
    "Code",
    "ErrorRate",
    "Spectrum",
    "StreamDecoder",
    "StreamEncoder",
    "Transfer",
    "decode_file",
    "encode_file",
    "plot_error_rates",
    "preset",
    "simulate",
    "uncoded_error_rate",
]
