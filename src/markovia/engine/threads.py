"""The thread pool, and each thread's workspace.

Kernels release the GIL and run on plain threads: numba's own `parallel=True` aborts when two Python threads
call it, or in a forked child.
"""

import functools
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
from numpy.typing import NDArray

from markovia.engine.lanes import LANES
from markovia.errors import MarkoviaError

# In processor cycles: work that is not worth waking a thread for, and work that would hold up Ctrl-C.
SMALL_JOB = 600_000
LONG_JOB = 1_000_000_000

_KEPT_VECTORS = 1 << 20  # 64 MB; larger workspaces go back to the system after each call
_local = threading.local()


def thread_count() -> int:
    setting = os.environ.get("MARKOVIA_THREADS")
    if not setting:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not setting.strip().isdecimal() or int(setting) < 1:
        raise MarkoviaError(f"MARKOVIA_THREADS must be a whole number from 1 up, not {setting!r}")
    return int(setting)


@functools.cache
def _pool(size: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(size, thread_name_prefix="markovia")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child has none of its parent's threads


def workspace(vectors: int) -> NDArray[np.float64]:
    """This thread's buffer, aligned to a vector. Reusing it saves a page fault for every 4 kB."""
    buffer: NDArray[np.float64] | None = getattr(_local, "buffer", None)
    if buffer is None or len(buffer) < vectors * LANES:
        raw = np.empty((vectors + 1) * LANES)
        buffer = raw[-raw.ctypes.data // 8 % LANES :]
        if vectors <= _KEPT_VECTORS:
            _local.buffer = buffer
    return buffer


def share(work: Callable[[], None], n_tasks: int, cycles: float, interrupt: Callable[[], None]) -> None:
    """Run `work`, which takes tasks until none is left, on as many threads as pay."""
    n_threads = thread_count()
    # This thread takes part unless the job is long; then it only waits, so that it can take Ctrl-C.
    takes_part = cycles < LONG_JOB
    helpers = [_pool(n_threads).submit(work) for _ in range(min(n_threads, n_tasks) - takes_part)]
    try:
        if takes_part:
            work()
            helpers = [helper for helper in helpers if not helper.cancel()]
        for helper in helpers:
            helper.result()
    except BaseException:
        interrupt()
        wait(helpers)
        raise
