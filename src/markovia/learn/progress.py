"""A progress bar for fits that take long enough to need one."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from markovia.learn.em import Climb

_PATIENCE = 0.3  # seconds before the bar appears


@contextmanager
def progress_bar(wanted: bool | None) -> Iterator[Callable[[Climb], None]]:
    """Yield a function to call after each EM step. By default the bar shows only on a terminal."""
    if wanted is None:
        wanted = sys.stderr is not None and sys.stderr.isatty()
    if not wanted:
        yield lambda _climb: None
        return
    began, steps = time.monotonic(), 0
    show: Callable[[str], None] | None = None
    with ExitStack() as stack:

        def on_step(climb: Climb) -> None:
            nonlocal steps, show
            steps += 1
            if show is None and time.monotonic() - began >= _PATIENCE:
                show = _open(stack)
            if show is not None:
                show(f"step {steps}, log-likelihood {climb.history[-1]:,.3f}")

        yield on_step


def _open(stack: ExitStack) -> Callable[[str], None]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = ("Fitting", BarColumn(), "{task.description}", TimeElapsedColumn())
    bar = stack.enter_context(
        Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    )
    task = bar.add_task("", total=None)  # how many steps EM needs is not known beforehand
    return lambda text: bar.update(task, description=text)
