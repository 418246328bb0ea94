"""Presets against published values, and against other libraries."""

import numpy as np
import pytest

from markovia.apps import codes
from markovia.errors import ModelError
from tests.codes.reference import noisy

BITS = np.random.default_rng(0).integers(2, size=204)


def test_the_signal_field_of_802_11a_annex_g():
    code = codes.preset("802.11", termination="truncated")  # the field ends with its own six zeros
    assert code.encode_bytes(bytes.fromhex("b13000")).hex() == "d1a1023e7000"


def test_ccsds_sends_g1_and_then_g2_inverted():
    response = codes.preset("ccsds").encode([1])
    assert "".join(map(str, response[::2])) == "1111001"
    assert "".join(map(str, 1 - response[1::2])) == "1011011"


@pytest.mark.parametrize(
    ("name", "rate", "order", "free_distance"),
    [
        ("ccsds", "2/3", "A1 B1 B2", 6),
        ("ccsds", "3/4", "A1 B1 B2 A3", 5),
        ("ccsds", "5/6", "A1 B1 B2 A3 B4 A5", 4),
        ("ccsds", "7/8", "A1 B1 B2 B3 B4 A5 B6 A7", 3),
        ("802.11", "2/3", "A1 B1 A2", 6),
        ("802.11", "3/4", "A1 B1 A2 B3", 5),
        ("802.11", "5/6", "A1 B1 A2 B3 A4 B5", 4),
    ],
)
def test_punctured_rates(name, rate, order, free_distance):
    code = codes.preset(name, rate=rate)
    mother = codes.preset("k7" if name == "ccsds" else name).encode(BITS).reshape(-1, int(rate[0]), 2)
    expected = np.column_stack([mother[:, int(step) - 1, "AB".index(arm)] for arm, step in order.split()])
    assert np.array_equal(code.encode(BITS), expected.ravel())
    assert (str(code.rate), code.free_distance) == (rate, free_distance)


def test_gsm_follows_its_polynomials():
    g0, g1 = [1, 0, 0, 1, 1], [1, 1, 0, 1, 1]  # 1 + D^3 + D^4 and 1 + D + D^3 + D^4
    expected = np.column_stack([np.convolve(BITS, g) % 2 for g in (g0, g1)])
    assert np.array_equal(codes.preset("gsm").encode(BITS), expected.ravel())


def test_lte_starts_from_the_last_six_bits():
    register, expected = 0, []
    for bit in [*BITS[-6:].tolist(), *BITS.tolist()]:
        register = (register << 1 | bit) % 128
        expected.append([(register & mask).bit_count() % 2 for mask in (0x6D, 0x4F, 0x57)])  # newest lowest
    assert np.array_equal(codes.preset("lte").encode(BITS), np.ravel(expected[6:]))


def test_unknown_presets():
    with pytest.raises(ModelError, match="choose from k7, ccsds"):
        codes.preset("umts")
    with pytest.raises(ModelError, match="gsm has no rate 3/4"):
        codes.preset("gsm", rate="3/4")


@pytest.mark.parametrize(
    ("code", "taps", "feedback", "puncture"),
    [  # komm's lowest bit taps the newest input
        (codes.preset("k7"), [0o117, 0o155], None, None),
        (codes.preset("802.11", rate="3/4"), [0o155, 0o117], None, [[1, 1, 0], [1, 0, 1]]),
        (codes.preset("gsm", termination="truncated"), [0o31, 0o33], None, None),
        (codes.preset("lte"), [0o155, 0o117, 0o127], None, None),
        (codes.Code("13,15", feedback="13"), [0o15, 0o13], [0o15], None),
        (codes.Code("13,15", feedback="13", termination="tail-biting"), [0o15, 0o13], [0o15], None),
    ],
    ids=lambda value: repr(value) if isinstance(value, codes.Code) else "",
)
def test_komm_interoperates(code, taps, feedback, puncture):
    komm = pytest.importorskip("komm")
    mode = {"terminated": "zero-termination", "truncated": "direct-truncation"}.get(code.termination)
    theirs = komm.TerminatedConvolutionalCode(
        komm.ConvolutionalCode([taps], feedback), 60, mode or "tail-biting", puncture
    )
    bits, received = noisy(code, np.random.default_rng(1), (10, 60), 0.9)
    assert np.array_equal(code.encode(bits), theirs.encode(bits))
    assert np.array_equal(code.decode(theirs.encode(bits)), bits)
    if mode:  # komm does not decode tail-biting blocks
        decoded = komm.ViterbiDecoder(theirs, input_type="soft").decode(received)
        assert np.array_equal(code.decode(received, soft=True), decoded)
        np.testing.assert_allclose(code.llrs(received), komm.BCJRDecoder(theirs).decode(received), atol=1e-8)
