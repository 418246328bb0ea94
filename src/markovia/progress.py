"""A progress bar for work that takes long enough to need one."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_PATIENCE = 0.3  # seconds before the bar appears


@contextmanager
def counter(title: str, total: int | None, wanted: bool | None) -> Iterator[Callable[..., None]]:
    """Yield `advance(remark="")`, to call after each step. By default the bar shows only on a terminal."""
    if wanted is None:
        wanted = sys.stderr is not None and sys.stderr.isatty()
    began, steps = time.monotonic(), 0
    bar: Any = None
    with ExitStack() as stack:

        def advance(remark: str = "") -> None:
            nonlocal steps, bar
            steps += 1
            if bar is None and wanted and time.monotonic() - began >= _PATIENCE:
                bar = stack.enter_context(_bar(title, total))
            if bar is not None:
                bar.update(bar.task_ids[0], completed=steps, description=remark)

        yield advance


def _bar(title: str, total: int | None) -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    remark = TextColumn(
        "{task.completed}" + (f"/{total}" if total else "") + " {task.description}", markup=False
    )
    columns = (title, BarColumn(), remark, TimeElapsedColumn())
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task("", total=total)
    return bar
