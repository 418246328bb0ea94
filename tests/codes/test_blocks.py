"""Encoding against a plain register, and decoding against the list of all codewords."""

import itertools

import numpy as np
import pytest
from scipy.special import logsumexp

from markovia.apps import codes
from markovia.apps.codes import blocks
from markovia.errors import DataError, ImpossibleSequenceError, ModelError
from tests.codes import reference

DESCRIPTIONS = [
    {"generators": "3,1"},
    {"generators": "7,5"},
    {"generators": "171,133", "inverted": "01"},
    {"generators": "133,171", "puncture": "110,101"},
    {"generators": "133,171,165"},
    {"generators": "13,15", "feedback": "13"},
    {"generators": "23,35,27", "feedback": "23", "puncture": "11,10,01", "inverted": "100"},
]
CASES = [
    pytest.param(
        description | {"termination": ending}, n, id=f"{'-'.join(description.values())}-{ending}-{n}"
    )
    for description in DESCRIPTIONS
    for ending in ("terminated", "truncated", "tail-biting")
    for n in (1, 4, 9)
]
K7 = codes.preset("k7")


@pytest.mark.parametrize(("description", "n"), CASES)
def test_short_blocks_match_enumeration(description, n):
    code, rng = codes.Code(**description), np.random.default_rng(n)
    messages, words = reference.codebook(n, **description)
    assert np.array_equal(code.encode(messages), words)
    assert (code.coded_length(n), code.message_length(words.shape[1])) == (words.shape[1], n)

    signs, received = 1 - 2.0 * words, reference.noisy(code, rng, (40, n), 1.5)[1]
    erased = rng.random(received.shape) < 0.2
    for values, decoded in (
        (received, code.decode(received, soft=True)),
        (received[:1], code.decode(received[0], soft=True)[None]),
        (received * ~erased, code.decode(np.where(erased, np.nan, received), soft=True)),
        (np.sign(received), code.decode(received < 0)),
        (np.sign(received) * ~erased, code.decode(received < 0, erased=erased)),
    ):
        found = ((1 - 2.0 * code.encode(decoded)) * values).sum(axis=1)  # by score, because of ties
        np.testing.assert_allclose(found, (values @ signs.T).max(axis=1), atol=1e-9)

    ratios, priors = received[:9] * np.geomspace(0.1, 100, 9)[:, None], rng.normal(size=(9, n))
    scores = (ratios @ signs.T + priors @ (1 - 2 * messages.T))[..., None] / 2
    for coded, bits in ((False, messages), (True, words)):
        zero, one = (logsumexp(np.where(bits == bit, scores, -np.inf), axis=1) for bit in (0, 1))
        found = code.llrs(ratios, priors=priors, coded=coded)
        np.testing.assert_allclose(found, (zero - one).clip(-300, 300), atol=1e-8)


@pytest.mark.parametrize("ending", ["terminated", "tail-biting"])
def test_groups_change_nothing(ending, monkeypatch):
    code = codes.preset("gsm", termination=ending)
    received = reference.noisy(code, np.random.default_rng(0), (2, 5, 20), 1.2)[1]
    decoded, ratios = code.decode(received, soft=True), code.llrs(received)
    monkeypatch.setattr(blocks, "_GROUP_VALUES", 300)
    assert np.array_equal(code.decode(received, soft=True), decoded)
    np.testing.assert_allclose(code.llrs(received), ratios, atol=1e-9)


def test_a_long_block_has_the_best_score_of_a_plain_search():
    bits, received = reference.noisy(K7, np.random.default_rng(1), 6001, 0.9)
    registers = np.arange(128)
    signs = 1 - 2.0 * (np.bitwise_count(registers[:, None] & np.array([0o171, 0o133])) % 2)
    best = np.where(np.arange(64) == 0, 0, -np.inf)
    for scores in received.reshape(-1, 2) @ signs.T:
        best = (best[registers % 64] + scores).reshape(64, 2).max(axis=1)
    decoded = K7.decode(received, soft=True)
    assert (decoded != bits).any()
    assert (1 - 2.0 * K7.encode(decoded)) @ received == pytest.approx(best[0], abs=1e-8)


def test_k7_corrects_any_four_errors():
    """Every pattern in a short block, and bursts in a long one. Five can be too many."""
    assert K7.free_distance == 10
    rng = np.random.default_rng(2)
    every = np.array(list(itertools.combinations_with_replacement(range(K7.coded_length(12)), 4)))
    bursts = rng.integers(180, size=(5000, 1)) + rng.integers(32, size=(5000, 4))
    for n, places in ((12, every), (100, bursts)):
        bits = rng.integers(2, size=(len(places), n))
        received = K7.encode(bits)
        received[np.arange(len(places))[:, None], places] ^= 1
        assert np.array_equal(K7.decode(received), bits)
    halfway = K7.encode([1, 0, 0])
    halfway[np.flatnonzero(halfway)[:5]] = 0
    assert np.count_nonzero(halfway) == np.count_nonzero(halfway ^ K7.encode([1, 0, 0])) == 5


def test_constraint_length_15():
    description = {"generators": "46321,51271,70535,63667,73277,76513"}
    code = codes.Code(**description)
    bits, received = reference.noisy(code, np.random.default_rng(3), 60, 1.1)
    assert code.encode(bits).tolist() == reference.encode(bits, **description)
    assert code.free_distance == 56
    assert np.array_equal(code.decode(received, soft=True), bits)
    assert np.array_equal(code.llrs(received) < 0, bits)


@pytest.mark.parametrize("code", [K7, codes.preset("lte")], ids=repr)
@pytest.mark.parametrize("certain", [1e6, 1e200, np.inf])
def test_certain_bits_cost_the_others_no_precision(code, certain):
    bits, received = reference.noisy(code, np.random.default_rng(4), 30, 1.3)
    sure, signs = received.copy(), 1 - 2.0 * code.encode(bits)[::7]
    received[::7], sure[::7] = 2000 * signs, certain * signs
    assert np.array_equal(code.decode(sure, soft=True), code.decode(received, soft=True))
    np.testing.assert_allclose(code.llrs(sure), code.llrs(received), atol=1e-9)


@pytest.mark.parametrize("code", [K7, codes.preset("lte")], ids=repr)
def test_contradictory_certainties_are_refused(code):
    received = np.full((3, code.coded_length(20)), np.inf)
    received[1, 9] = -np.inf
    for decode in (code.llrs, lambda values: code.decode(values, soft=True)):
        with pytest.raises(ImpossibleSequenceError, match="block 1"):
            decode(received)


@pytest.mark.parametrize("code", [K7, codes.preset("802.11", rate="5/6"), codes.preset("lte")], ids=repr)
@pytest.mark.parametrize("message", [b"", b"\x80", bytes(range(256))])
def test_bytes(code, message):
    sent = bytearray(code.encode_bytes(message))
    if message:
        sent[0] ^= 0x10
    assert code.decode_bytes(bytes(sent)) == message


@pytest.mark.parametrize("description", DESCRIPTIONS)
def test_repr_rebuilds_the_code(description):
    code = codes.Code(**description)
    assert eval(repr(code), {"Code": codes.Code}).trellis == code.trellis


def test_masked_values_are_erasures():
    coded = K7.encode([1, 0, 1, 1])
    hidden = np.arange(len(coded)) < 8
    assert K7.decode(np.ma.array(coded ^ hidden, mask=hidden)).tolist() == [1, 0, 1, 1]


@pytest.mark.parametrize(
    ("generators", "options", "message"),
    [
        ("6,5", {}, "catastrophic: its generators share a factor"),
        ("171,171", {}, "catastrophic"),
        ("7,5", {"puncture": "01,11"}, "puncturing makes the code catastrophic"),
        ("181,133", {}, "'181' is not an octal number"),
        ("171,0", {}, "no taps"),
        ("171,", {}, "not an octal"),
        ("171", {}, "from 2 to 64 generators"),
        ("1,1", {}, "constraint length 1"),
        ("171,133333", {}, "constraint length 16"),
        ([171, 133], {}, "'171' if those are its octal digits"),
        ([0o171, 0o133], {}, "'171' if you wrote 0o171"),
        ("744,554", {}, "write them as 171, 133"),
        ("13,15", {"feedback": "7"}, "must have 4 bits"),
        ("7,5", {"puncture": "110"}, "a row for each"),
        ("7,5", {"puncture": "12,11"}, "made of 0 and 1"),
        ("7,5", {"puncture": "10,10"}, "a bit at each step"),
        ("7,5", {"puncture": [[1, 0], [0, 1]]}, "can correct nothing"),
        ("7,5", {"inverted": "1"}, "each of the 2"),
        ("7,5", {"termination": "zero"}, "must be one of"),
    ],
)
def test_bad_descriptions(generators, options, message):
    with pytest.raises(ModelError, match=message):
        codes.Code(generators, **options)


RECURSIVE = codes.Code("13,15", feedback="13", termination="tail-biting")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: K7.decode(np.zeros(33)), r"cannot have 33 coded bits; it can have 32 \(for 10 .* or 34"),
        (lambda: K7.decode(np.zeros(4)), "it can have 12 "),
        (lambda: K7.decode_bytes(bytes(7)), "cannot have 7 coded bytes; it can have 6 .* or 8"),
        (lambda: K7.decode(np.full(14, -0.5)), r"received\[0\] is -0.5.*soft=True"),
        (lambda: K7.decode(np.ones(14, np.uint8), soft=True), "soft values have a sign"),
        (lambda: K7.decode(np.ones(14), erased=[3]), "erased must be booleans"),
        (lambda: K7.decode(np.ones(14) * 1j, soft=True), "real numbers"),
        (lambda: K7.encode([[0, 1], [2, 0]]), r"bits\[1, 0\] is 2"),
        (lambda: K7.encode([[0, 1], [0]]), "blocks of one length"),
        (lambda: K7.encode(b"abc"), "encode_bytes"),
        (lambda: K7.llrs(np.ones(14), priors=[0.0, 0.0]), "the message's shape"),
        (lambda: RECURSIVE.encode(np.zeros(14)), "another length"),
        (lambda: RECURSIVE.decode(np.zeros(28)), "another length"),
        (lambda: codes.preset("lte").llrs(np.ones(3_300_000, np.int8)), "at most 1,048,576 bits"),
    ],
)
def test_bad_blocks(call, message):
    with pytest.raises(DataError, match=message):
        call()
