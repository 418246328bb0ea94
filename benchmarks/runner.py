"""Times each library in a process of its own, one at a time, under caps on memory and time."""

import ctypes
import multiprocessing
import signal
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import psutil

from benchmarks.adapters import Call
from benchmarks.workloads import Workload

MIN_REPEATS = 3
MIN_SECONDS, MAX_SECONDS = 0.3, 1.0  # quick calls are repeated more often than that, and slow ones less
FAR_SLOWER = 2.0  # a setting this many times slower than the best peer is not repeated
WARM_UP_SECONDS = 0.3  # allowed on top of that before a first call is cut short


@dataclass
class Result:
    """`status` is ok, wrong, slow (cut short: `seconds` is a lower bound), memory, timeout or failed."""

    library: str
    setting: str
    status: str
    seconds: float | None = None
    peak_bytes: int | None = None
    error: float | None = None
    detail: str = ""


class Worker:
    """A library's process. It starts on first use, and again after it has been killed."""

    def __init__(self, library: str, *, max_bytes: float, max_seconds: float) -> None:
        self.library, self.max_bytes, self.max_seconds = library, max_bytes, max_seconds
        self._process: multiprocessing.process.BaseProcess | None = None

    def measure(self, work: Workload, setting: str, best: float | None) -> tuple[Result, Any]:
        """The timing and the answer. `best` is the time of the fastest peer that was right, if any."""
        if self._process is None:
            context = multiprocessing.get_context("spawn")
            self._pipe, far_end = context.Pipe()
            self._process = context.Process(target=_serve, args=(self.library, far_end), daemon=True)
            self._process.start()
            far_end.close()
        try:
            self._pipe.send((work, setting, best))
            status = self._wait()
            if status is None:
                return self._pipe.recv()
        except (EOFError, OSError, psutil.Error):
            status = "failed"
        self.close()
        return Result(self.library, setting, status, detail="the process died" * (status == "failed")), None

    def _wait(self) -> str | None:
        # Resident memory is watched, because a limit on address space stops JAX and PyTorch from starting.
        process, deadline = psutil.Process(self._process.pid), time.monotonic() + self.max_seconds
        while not self._pipe.poll(0.05):
            if process.memory_info().rss > self.max_bytes:
                return "memory"
            if time.monotonic() > deadline:
                return "timeout"
        return None

    def close(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.join()
            self._pipe.close()
            self._process = None


class _CutShort(BaseException):
    """Not an Exception, so that no library catches it."""


def _cut_short(*_: object) -> None:
    raise _CutShort


def _serve(library: str, pipe: Connection) -> None:
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    signal.signal(signal.SIGALRM, _cut_short)
    with suppress(EOFError):
        while True:
            pipe.send(_measure(library, *pipe.recv()))


def _measure(library: str, work: Workload, setting: str, best: float | None) -> tuple[Result, Any]:
    limit = 0.0
    try:
        call = import_module(f"benchmarks.adapters.{library}").prepare(work, setting)
        if best and call.interruptible:
            limit = FAR_SLOWER * best + WARM_UP_SECONDS
        peak = _watch_memory()
        first, output = _time(call, limit)
        peak_bytes, answer, times = peak(), call.answer(output), [first]
        del output
        # A first call is cold, so it is given some slack before it is judged far slower.
        if not best or first < FAR_SLOWER * best + WARM_UP_SECONDS:
            peak = _watch_memory()
            times.append(_time(call)[0])
            peak_bytes = peak()
            while _worth_repeating(times[1:], best):
                times.append(_time(call)[0])
    except _CutShort:
        return Result(library, setting, "slow", limit), None
    except Exception as error:
        detail = f"{type(error).__name__}: {error}".splitlines()[0][:200]
        out_of_memory = isinstance(error, MemoryError) or "allocat" in detail.lower()
        return Result(library, setting, "memory" if out_of_memory else "failed", detail=detail), None
    if call.planned_bytes:
        peak_bytes = max(peak_bytes or 0, call.planned_bytes)
    return Result(library, setting, "ok", min(times), peak_bytes), answer


def _worth_repeating(warm: list[float], best: float | None) -> bool:
    if sum(warm) > MAX_SECONDS or (best and min(warm) > FAR_SLOWER * best):
        return False
    return len(warm) < MIN_REPEATS or sum(warm) < MIN_SECONDS


def _time(call: Call, limit: float = 0.0) -> tuple[float, Any]:
    call.reset()
    signal.setitimer(signal.ITIMER_REAL, limit)
    try:
        began = time.perf_counter()
        output = call.run()
        return time.perf_counter() - began, output
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def _watch_memory() -> Callable[[], int | None]:
    """A function that gives the peak growth of resident memory from now on (None except on Linux)."""

    def high_water() -> int:
        return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])

    try:
        ctypes.CDLL(None).malloc_trim(0)  # or memory freed by an earlier call would be reused unseen
        Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
        before = high_water()
    except (AttributeError, OSError):
        return lambda: None
    return lambda: max(0, high_water() - before)
