"""Time what a user waits for on small jobs: short calls, `--help`, and a first and second fit."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
import timeit
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks import report, workloads
from benchmarks.targets import Check, run_parts

CALL_OBSERVATIONS = 100
CALL_STATES = (2, 4, 8)
METHODS = ("log_likelihood", "filter", "smooth", "viterbi")
FIT_OBSERVATIONS = 1000
LIBRARY_FIT = """
import numpy, markovia
x = numpy.loadtxt("returns.csv", skiprows=1)
print('{"log_likelihood": %r}' % float(markovia.fit(x, n_states=2, emissions="gaussian").log_likelihood))
"""
COMMAND_FIT = "fit returns.csv --column r --states 2 -o model.json --json"

CALL_TARGET, HELP_TARGET, FIRST_FIT_TARGET, SECOND_FIT_TARGET = 25e-6, 0.3, 20.0, 2.0  # seconds


def short_calls() -> Iterator[Check]:
    from benchmarks.adapters.markovia import build_model

    for family, states in product(workloads.FAMILIES, CALL_STATES):
        cell = workloads.Cell(states, family, "long", "dense", "likelihood")
        work = workloads.build(cell, steps=CALL_OBSERVATIONS)
        hmm, times = build_model(work), {}
        for method in METHODS:
            call = partial(getattr(hmm, method), work.x)
            call()
            times[method] = min(timeit.repeat(call, number=200, repeat=10)) / 200
        shown = ", ".join(f"{method} {1e6 * seconds:5.1f}" for method, seconds in times.items())
        text = f"{family:<11} {states} states: {shown} us (target {1e6 * CALL_TARGET:g})"
        yield text, max(times.values()) < CALL_TARGET


def help_page() -> Iterator[Check]:
    seconds = min(_run([_command(), "--help"])[0] for _ in range(5))
    yield f"markovia --help: {seconds:.2f} s (target {HELP_TARGET:g})", seconds < HELP_TARGET


def fits() -> Iterator[Check]:
    cell = workloads.Cell(2, "diagonal", "long", "dense", "em")
    returns = workloads.build(cell, steps=FIT_OBSERVATIONS).x
    routes = {"library": [sys.executable, "-c", LIBRARY_FIT], "command": [_command(), *COMMAND_FIT.split()]}
    for route, command in routes.items():
        with tempfile.TemporaryDirectory() as folder:
            np.savetxt(Path(folder, "returns.csv"), returns, header="r", comments="")
            environment = os.environ | {"NUMBA_CACHE_DIR": str(Path(folder, "cache"))}
            for name, target, cold in (
                ("first", FIRST_FIT_TARGET, True),
                ("second", SECOND_FIT_TARGET, False),
            ):
                seconds, done = _run(command, cwd=folder, env=environment)
                said = "compiling" in done.stderr.lower()
                fitted = np.isfinite(json.loads(done.stdout)["log_likelihood"])
                notice = "says that it is compiling" if said else "does not mention compiling"
                text = f"{name} fit, {route}: {seconds:.2f} s (target {target:g}); {notice}"
                yield text, seconds < target and said == cold and fitted


def _command() -> str:
    """The `markovia` of this Python environment, whether or not that is activated."""
    return shutil.which("markovia", path=sysconfig.get_path("scripts")) or "markovia"


def _run(command: list[str], **options: object) -> tuple[float, subprocess.CompletedProcess[str]]:
    began = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
    return time.perf_counter() - began, done


def main() -> None:
    parts = {"calls": short_calls, "help": help_page, "fits": fits}
    run_parts("latency", __doc__, report.environment(), parts)


if __name__ == "__main__":
    main()
