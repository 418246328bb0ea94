"""`markovia codes`: convolutional codes on files, and their error rates."""

import dataclasses
import math
import sys
from typing import TYPE_CHECKING, Any

import click

from markovia.cli.options import (
    DATA_FILE,
    OUTPUT_FILE,
    POSITIVE,
    bundled,
    json_option,
    plot_option,
    seed_option,
)

if TYPE_CHECKING:
    from markovia.apps.codes import Code, ErrorRate, Transfer

_HARD = ("packed", "unpacked", "digits")
_MOST_LEVELS = 200
_FEWEST_CHECKED = 200  # coded bits, under which their error rate says little


@dataclasses.dataclass(frozen=True)
class _Choice:
    preset: str | None
    rate: str | None
    generators: str | None
    feedback: str | None
    puncture: str | None
    inverted: str | None
    termination: str | None

    def code(self) -> "Code":
        own = {"feedback": self.feedback, "puncture": self.puncture, "inverted": self.inverted}
        if self.generators is None and any(value is not None for value in own.values()):
            raise click.UsageError("--feedback, --puncture and --inverted need --generators")
        if self.generators is not None and (self.preset or self.rate):
            raise click.UsageError("--code and --rate choose a preset, so they cannot go with --generators")
        from markovia.apps import codes as library

        if self.generators is None:
            return library.preset(self.preset or "k7", rate=self.rate, termination=self.termination)
        return library.Code(self.generators, termination=self.termination or "terminated", **own)


_code_options = bundled(
    "choice",
    _Choice,
    (
        click.option(
            "--code", "preset", metavar="NAME", help="k7, ccsds, 802.11, gsm or lte.  [default: k7]"
        ),
        click.option("--rate", metavar="K/N", help="One of the preset's punctured rates, such as 3/4."),
        click.option("-g", "--generators", metavar="OCTAL,...", help="A code of your own, such as 171,133."),
        click.option(
            "--feedback",
            metavar="OCTAL",
            help="Make it recursive. As a generator, this is the systematic bit.",
        ),
        click.option(
            "--puncture", metavar="ROW,...", help="Which bits each generator sends, such as 110,101."
        ),
        click.option("--inverted", metavar="ROW", help="Which generators' bits are inverted, such as 01."),
        click.option(
            "--termination",
            type=click.Choice(["terminated", "truncated", "tail-biting"]),
            help="How a block ends.  [default: terminated; tail-biting for lte]",
        ),
    ),
)


def _file_options(command: Any) -> Any:
    for option in (
        json_option,
        click.option(
            "--bit-order",
            type=click.Choice(["big", "little"]),
            default="big",
            help="Whether a packed byte's highest or lowest bit comes first.  [default: big]",
        ),
        click.option(
            "--format",
            type=click.Choice([*_HARD, "float32", "int8", "uint8", "numbers"]),
            help="How coded bits are stored.  [default: packed, but for .txt, .f32, .i8, .s8 and .u8]",
        ),
        click.option(
            "--block", type=POSITIVE, metavar="BITS", help="Message bits in a block.  [default: all]"
        ),
        _code_options,
        click.option(
            "-o", "--output", type=OUTPUT_FILE, default="-", help="Write here, not to standard output."
        ),
        click.argument("source", metavar="FILE", type=DATA_FILE),
    ):
        command = option(command)
    return command


def _check_output(output: str, format: str | None, as_json: bool) -> None:
    if output == "-" and as_json:
        raise click.UsageError("--json needs standard output for itself; give --output")
    if output == "-" and format not in ("digits", "numbers") and sys.stdout.isatty():
        raise click.UsageError("the output is binary; give --output, or a pipe")


def _report(done: "Transfer", summary: str, output: str, as_json: bool) -> None:
    from markovia.cli.terminal import print_json, say

    if as_json:
        print_json(dataclasses.asdict(done))
    elif output != "-":
        say(summary, f"Wrote {output}.")


@click.command(short_help="Encode a file.")
@_file_options
@click.option(
    "--message-format",
    type=click.Choice(_HARD),
    default="packed",
    show_default=True,
    help="How FILE holds its bits.",
)
def encode(source: str, output: str, choice: _Choice, as_json: bool, **options: Any) -> None:
    """Encode FILE, or standard input for -. The output has no header, so decode it with the same options."""
    _check_output(output, options["format"], as_json)
    from markovia.apps.codes import encode_file

    done = encode_file(choice.code(), source, output, **options)
    _report(done, f"Encoded {done.message_bits:,} bits as {done.coded_bits:,}.", output, as_json)


@click.command(short_help="Find the most likely message in a noisy file.")
@_file_options
@click.option(
    "--message-format",
    type=click.Choice([*_HARD, "float32", "numbers"]),
    help="How to write the message.  [default: packed; with --llrs, float32, or numbers for .txt]",
)
@click.option("--stream", is_flag=True, help="The sender was already running, and FILE may stop anywhere.")
@click.option("--llrs", is_flag=True, help="Write each bit's log P(0) / P(1), by BCJR. Needs --scale.")
@click.option(
    "--scale",
    type=float,
    help="Multiply values by this: to make ratios of them, or by -1 if positive means 1.",
)
def decode(source: str, output: str, choice: _Choice, as_json: bool, **options: Any) -> None:
    """Decode FILE, or standard input for -, as it arrives.

    Soft values are positive for a 0, and 0 for an erasure. As uint8 they run from 0 for a 0 to 255 for a 1.
    """
    _check_output(output, options["message_format"], as_json)
    from markovia.apps.codes import decode_file
    from markovia.cli.terminal import note

    code = choice.code()
    done = decode_file(code, source, output, **options)
    share, summary = done.corrected / max(done.checked, 1), f"Decoded {done.message_bits:,} bits"
    summary += (
        "." if options["llrs"] else f", correcting {done.corrected:,} of {done.checked:,} ({share:.2%})."
    )
    # Any bits at all lie about this near to some codeword: where the channel's capacity is the code's rate.
    entropy = -sum(p * math.log2(p) for p in (share, 1 - share) if p)
    if done.checked >= _FEWEST_CHECKED and entropy >= 1 - done.message_bits / done.checked:
        note(
            f"{share:.1%} of the received bits needed correcting, too many to trust the message. Either the "
            "channel is too noisy, or the code, --block, --format or --bit-order is not the sender's."
        )
    _report(done, summary, output, as_json)


def _levels(_context: click.Context, _option: click.Parameter, text: str) -> list[float]:
    try:
        if ":" not in text:
            return [float(level) for level in text.split(",")]
        first, last, step = map(float, (f"{text}:1" if text.count(":") == 1 else text).split(":"))
        count = math.floor((last - first) / step + 1e-9) + 1
    except (ValueError, ArithmeticError):
        count = 0
    if not 0 < count <= _MOST_LEVELS:
        raise click.BadParameter(
            f"give a list such as 2,3.5,4, or FIRST:LAST:STEP for up to {_MOST_LEVELS} points"
        )
    return [round(first + step * k, 9) for k in range(count)]


def _print_rates(code: "Code", points: "list[ErrorRate]") -> None:
    from markovia.cli.terminal import print_table

    for soft in dict.fromkeys(point.soft for point in points):
        rows = [
            [
                *(f"{p.ebn0_db:g}", f"{p.bits:,}", f"{p.errors:,}", f"{p.rate:.2e}"),
                f"{p.low:.1e} to {p.high:.1e}",
                f"{p.uncoded:.1e}",
                f"{p.union_bound:.1e}" if p.union_bound < 0.5 else "-",
            ]
            for p in points
            if p.soft == soft
        ]
        kind = "soft" if soft else "hard"
        title = f"Rate {code.rate}, free distance {code.free_distance}, {kind} decisions"
        print_table(title, ["dB", "bits", "errors", "rate", "95% interval", "uncoded", "bound"], rows)


@click.command(short_help="Measure and draw the bit error rate against Eb/N0.")
@_code_options
@click.option(
    "--ebn0",
    default="0:5:1",
    show_default=True,
    callback=_levels,
    metavar="DB",
    help="A list, or FIRST:LAST:STEP.",
)
@click.option(
    "--decisions",
    type=click.Choice(["soft", "hard", "both"]),
    default="soft",
    show_default=True,
    help="What the decoder is given.",
)
@click.option(
    "--block", type=POSITIVE, default=1000, show_default=True, metavar="BITS", help="Message bits in a block."
)
@click.option(
    "--errors",
    type=POSITIVE,
    default=200,
    show_default=True,
    metavar="N",
    help="End a point at N bit errors.",
)
@click.option(
    "--max-bits",
    type=click.FloatRange(1, 1e18),
    default=1e7,
    metavar="N",
    help="Or at N bits.  [default: 1e7]",
)
@seed_option
@click.option(
    "-o", "--output", type=OUTPUT_FILE, help="Also write the table here (.csv, .tsv, .xlsx or .parquet)."
)
@plot_option
@json_option
def simulate(
    choice: _Choice,
    ebn0: list[float],
    decisions: str,
    max_bits: float,
    output: str | None,
    plot: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Send random messages as ±1 through white Gaussian noise, and count the bits that come out wrong."""
    if math.isnan(max_bits):
        raise click.BadParameter("give a number", param_hint="--max-bits")
    if output == "-" and as_json:
        raise click.UsageError("--json needs standard output for itself; give --output a file")
    import numpy as np

    from markovia.apps import codes as library
    from markovia.cli.outputs import check_output, picture_at, write_rows
    from markovia.cli.terminal import print_json

    code = choice.code()
    picture_at(plot, output)
    if output:
        check_output(output)
    points = [
        point
        for soft in {"soft": [True], "hard": [False], "both": [True, False]}[decisions]
        for point in library.simulate(code, ebn0, soft=soft, max_bits=int(max_bits), **options)
    ]
    if as_json:
        print_json(
            {"code": repr(code), "free_distance": code.free_distance, "points": [p._asdict() for p in points]}
        )
    elif output != "-":
        _print_rates(code, points)
    if output:
        write_rows(output, library.ErrorRate._fields, list(map(np.array, zip(*points, strict=True))), False)
    if plot:
        from matplotlib.figure import Figure

        from markovia.plots import pages

        figure = Figure(figsize=(6.4, 4.4), layout="constrained")
        library.plot_error_rates(code, points, ax=figure.subplots())
        pages.save(figure, plot)


@click.group(
    commands=[encode, decode, simulate], short_help="Encode, decode and simulate convolutional codes."
)
def codes() -> None:
    """Protect files with a convolutional code, recover them from noise, and measure error rates.

    \b
      markovia codes encode photo.jpg --code ccsds -o sent.bin
      markovia codes decode received.f32 --code ccsds -o photo.jpg
      markovia codes simulate --ebn0 0:5:0.5 --plot errors.png
    """
