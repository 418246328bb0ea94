import tracemalloc

import numpy as np
import pytest

from markovia.apps import codes
from markovia.errors import DataError, ModelError
from tests.codes.reference import noisy

CODES = [
    codes.preset("ccsds"),
    codes.preset("802.11", rate="3/4", termination="truncated"),
    codes.Code("23,35,27", feedback="23", puncture="11,10,01"),
]


def through(stream, values, rng):
    cuts = np.sort([0, 1, 2, 3, *rng.integers(len(values), size=40), *range(2000, 2020)])
    return np.concatenate([*map(stream.push, np.split(values, cuts)), stream.close()])


@pytest.mark.parametrize("code", CODES, ids=repr)
def test_pieces_give_what_the_whole_block_does(code):
    rng = np.random.default_rng(0)
    bits, received = noisy(code, rng, 5001, (2.6 * code.rate) ** -0.5)
    whole = code.decode(received, soft=True)
    assert (whole != bits).any()
    encoder, decoder = codes.StreamEncoder(code), codes.StreamDecoder(code, soft=True)
    for _ in range(2):  # closing starts a new block
        assert np.array_equal(through(encoder, bits, rng), code.encode(bits))
        assert np.array_equal(through(decoder, received, rng), whole)
    assert decoder.n_checked == 2 * len(received)
    assert decoder.n_corrected == 2 * np.count_nonzero((received < 0) != code.encode(whole))


@pytest.mark.parametrize("code", CODES, ids=repr)
def test_joining_a_running_stream(code):
    rng = np.random.default_rng(1)
    bits = rng.integers(2, size=3000)
    skipped = int(600 / code.rate)
    decoded = through(codes.StreamDecoder(code, joined=True), code.encode(bits)[skipped:-101], rng)
    assert len(decoded) > 2300
    assert np.array_equal(decoded, bits[600 : 600 + len(decoded)])


def test_memory_is_constant_and_delay_is_the_depth():
    code, rng = codes.preset("gsm"), np.random.default_rng(2)
    decoder, noise, peaks = codes.StreamDecoder(code, soft=True, depth=50), rng.normal(size=4000), []
    assert len(decoder.push(noise)) == 2000 - 50
    for pushes in (5, 10, 100):
        tracemalloc.start()
        assert all(len(decoder.push(noise)) == 2000 for _ in range(pushes))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 100_000  # keeping the values would add 3 MB


def test_refusals_lose_nothing():
    code = codes.preset("k7")
    decoder, coded = codes.StreamDecoder(code), code.encode([1, 1, 0, 1])
    decoder.push(coded[:-1])
    with pytest.raises(DataError, match="is 2"):
        decoder.push([0, 2])
    with pytest.raises(DataError, match="cannot have 19 coded bits"):
        decoder.close()
    decoder.push(coded[-1:])
    assert decoder.close().tolist() == [1, 1, 0, 1]
    with pytest.raises(ModelError, match="cannot be a stream"):
        codes.StreamDecoder(codes.preset("lte"))
