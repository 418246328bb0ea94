"""A progress bar for fits that take long enough to need one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from markovia.learn.em import Climb
from markovia.progress import counter


@contextmanager
def progress_bar(wanted: bool | None) -> Iterator[Callable[[Climb], None]]:
    """Yield a function to call after each EM step. How many there will be is not known beforehand."""
    with counter("Fitting", None, wanted) as advance:
        yield lambda climb: advance(f"steps, log-likelihood {climb.history[-1]:,.3f}")
