"""Convolutional codes: speed beside komm, scikit-commpy and libfec, and error rates beside their bound."""

import contextlib
import ctypes
import ctypes.util
import io
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path

import numpy as np

from benchmarks import report
from benchmarks.targets import Check, run_parts
from markovia.apps import codes
from markovia.engine.threads import thread_count

PEER_TARGET, SPEED_TARGET = 20, 10e6  # times the faster Python peer, and bits a second
LEVELS, FEWEST_ERRORS, BAND = (4, 4.5, 5), 1000, (0.6, 1.2)

K7 = codes.preset("k7")
rng = np.random.default_rng(0)


def channel(code: codes.Code, shape: tuple[int, ...], ebn0_db: float = 4) -> tuple[np.ndarray, np.ndarray]:
    """Random bits, and the ratios that a receiver has for their codewords."""
    bits, variance = rng.integers(2, size=shape, dtype=np.uint8), 10 ** (-ebn0_db / 10) / float(2 * code.rate)
    signal = rng.normal(1 - 2.0 * code.encode(bits), variance**0.5)
    return bits, 2 * signal / variance


def speed(n_bits: int, work: Callable[[], object], repeats: int = 5) -> float:
    with contextlib.redirect_stderr(io.StringIO()):  # komm's progress bar
        return n_bits / min(timeit.repeat(work, number=1, repeat=repeats))


def komm_code(n_bits: int) -> object:
    import komm

    return komm.TerminatedConvolutionalCode(komm.ConvolutionalCode([[0o117, 0o155]]), n_bits)


def commpy_speed() -> tuple[float, bool]:
    """Its speed does not depend on the length. Also whether it agrees on the codeword and the message."""
    from commpy.channelcoding import convcode

    trellis = convcode.Trellis(np.array([6]), np.array([[0o117, 0o155]]))
    bits, ratios = channel(K7, (300,), 6)
    began = time.perf_counter()
    decoded = convcode.viterbi_decode(-ratios, trellis, decoding_type="soft")[: len(bits)]
    rate = len(bits) / (time.perf_counter() - began)
    return rate, np.array_equal(decoded, bits) and np.array_equal(
        convcode.conv_encode(bits, trellis), K7.encode(bits)
    )


def libfec(ratios: np.ndarray, polynomials: tuple[int, int]) -> tuple[np.ndarray, float]:
    """Its decoding of blocks from 8-bit symbols, and its speed, on the one thread that it uses."""
    fec = ctypes.CDLL(ctypes.util.find_library("fec"))
    fec.create_viterbi27.restype = ctypes.c_void_p
    n_bits = K7.message_length(ratios.shape[1])
    symbols = (127.5 - 6 * ratios).round().clip(0, 255).astype(np.uint8)
    packed = np.zeros((len(ratios), -(-n_bits // 8)), np.uint8)
    places = [
        [ctypes.c_void_p(row.ctypes.data) for row in rows] for rows in zip(symbols, packed, strict=True)
    ]
    decoder = ctypes.c_void_p(fec.create_viterbi27(n_bits))
    fec.set_viterbi27_polynomial((ctypes.c_int * 2)(*polynomials))

    def decode() -> None:
        for source, target in places:
            fec.init_viterbi27(decoder, 0)
            fec.update_viterbi27_blk(decoder, source, n_bits + 6)
            fec.chainback_viterbi27(decoder, target, n_bits, 0)

    rate = speed(len(ratios) * n_bits, decode, 3)
    fec.delete_viterbi27(decoder)
    return np.unpackbits(packed, 1, n_bits), rate


def peers() -> Iterator[Check]:
    import komm

    slow, agrees = commpy_speed()
    yield (
        f"scikit-commpy {version('scikit-commpy')}: {slow:,.0f} bit/s; same codeword and message: {agrees}",
        agrees,
    )
    bits, ratios = channel(codes.preset("ccsds"), (8, 1000), 7)
    agrees = np.array_equal(libfec(ratios, (0x4F, -0x6D))[0], bits)
    yield f"libfec, with its setting for CCSDS, decodes the preset: {agrees}", agrees
    for shape in ((1, 1000), (2000, 100), (1000, 1000), (1, 1_000_000)):
        bits, ratios = channel(K7, shape)
        ours = speed(
            bits.size, lambda ratios=ratios: K7.decode(ratios, soft=True), 5 if bits.size > 1000 else 50
        )
        # komm's time goes by the step, so it gets the start of a long block.
        part = ratios[:, : K7.coded_length(min(shape[1], 10_000))]
        n_bits = K7.message_length(part.shape[1])
        decoder = komm.ViterbiDecoder(komm_code(n_bits), input_type="soft")
        theirs = speed(shape[0] * n_bits, lambda part=part, decoder=decoder: decoder.decode(part), 2)
        same = np.array_equal(decoder.decode(part[:20]), K7.decode(part[:20], soft=True))
        decoded, ceiling = libfec(ratios, (0x4F, 0x6D))
        wrong = [np.count_nonzero(found != bits) for found in (K7.decode(ratios, soft=True), decoded)]
        yield (
            f"{shape[0]:,} x {shape[1]:,} bits: {ours / 1e6:.1f} Mbit/s, {ours / max(theirs, slow):.0f}x "
            f"komm {version('komm')} ({theirs / 1e6:.3f}; agrees: {same}), {ours / ceiling:.2f}x libfec "
            f"({ceiling / 1e6:.1f}); {wrong[0]} errors, libfec {wrong[1]}",
            same and ours >= PEER_TARGET * max(theirs, slow) and ours >= SPEED_TARGET,
        )
    bits, ratios = channel(K7, (200, 1000))
    decoder = komm.BCJRDecoder(komm_code(1000))
    ours, theirs = (
        speed(bits.size, lambda: K7.llrs(ratios)),
        speed(bits.size, lambda: decoder.decode(ratios), 1),
    )
    yield (
        f"BCJR, 200 x 1,000: {ours / 1e6:.1f} Mbit/s, {ours / theirs:.0f}x komm",
        ours >= PEER_TARGET * theirs,
    )


def features() -> Iterator[Check]:
    """These have no targets."""
    bits, ratios = channel(K7, (2_000_000,))
    hard, stream = ratios < 0, codes.StreamDecoder(K7, soft=True)
    rates = {
        "encoding": speed(bits.size, lambda: K7.encode(bits)),
        "hard decisions": speed(bits.size, lambda: K7.decode(hard), 2),
    }
    for size, count in ((1 << 20, 3), (1 << 14, 50), (256, 500)):
        pieces = ratios[: size * count].reshape(count, size)
        rates[f"a stream, {size:,} values a push"] = speed(
            pieces.size // 2, lambda pieces=pieces: [*map(stream.push, pieces), stream.close()], 2
        )
    for name, code, shape in (
        ("802.11 at rate 3/4", codes.preset("802.11", rate="3/4"), (100, 12_000)),
        ("GSM", codes.preset("gsm"), (5000, 224)),
        ("LTE, tail-biting", codes.preset("lte"), (5000, 40)),
        ("K=15, rate 1/6", codes.Code("46321,51271,70535,63667,73277,76513"), (1, 4000)),
    ):
        message, values = channel(code, shape)
        rates[f"{name}, {shape[0]:,} x {shape[1]:,}"] = speed(
            message.size, lambda code=code, values=values: code.decode(values, soft=True), 2
        )
    with tempfile.TemporaryDirectory() as folder:
        for n_bits in (8_000, 40_000_000):
            sent = Path(folder, "sent")
            sent.write_bytes(K7.encode_bytes(rng.bytes(n_bits // 8)))
            line = [sys.executable, "-m", "markovia", "codes", "decode", sent]
            rate = speed(n_bits, lambda line=line: subprocess.run(line, check=True, capture_output=True), 1)
            rates[f"the command on {n_bits // 8:,} bytes, {n_bits / rate:.1f} s in all"] = rate
    for name, rate in rates.items():
        yield f"{name}: {rate / 1e6:.3g} Mbit/s", True


def errors() -> Iterator[Check]:
    """About 3 billion bits."""
    for level in LEVELS:
        (point,) = codes.simulate(K7, level, errors=FEWEST_ERRORS, max_bits=10**10)
        ratio, low, high = (rate / point.union_bound for rate in (point.rate, point.low, point.high))
        yield (
            f"{level} dB: {point.errors:,} errors in {point.bits:,} bits, {point.rate:.3g}, which is "
            f"{ratio:.2f} ({low:.2f} to {high:.2f}) times the union bound of {point.union_bound:.3g}",
            point.errors >= FEWEST_ERRORS and BAND[0] <= ratio <= BAND[1],
        )


def main() -> None:
    parts = {"peers": peers, "features": features, "errors": errors}
    run_parts("codes", __doc__, f"{report.environment()}; {thread_count()} thread(s)", parts)


if __name__ == "__main__":
    main()
