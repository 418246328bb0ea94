"""The command line of a benchmark whose parts have targets."""

import argparse
import sys
from collections.abc import Callable, Iterator, Mapping

Check = tuple[str, bool]  # a line of the report, and whether it met its target


def run_parts(
    name: str, about: str | None, heading: str, parts: Mapping[str, Callable[[], Iterator[Check]]]
) -> None:
    """Run the parts that `--only` chooses, and fail if any misses a target."""
    parser = argparse.ArgumentParser(prog=f"python -m benchmarks.{name}", description=about)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    chosen, missed = parser.parse_args().only, 0
    print(heading)
    for part in chosen:
        for text, met in parts[part]():
            print("ok    " if met else "MISSED", text, flush=True)
            missed += not met
    if missed:
        sys.exit(f"Targets missed: {missed}.")
