"""The memory and threads that a call may use, and its progress bar."""

import functools
import math
import numbers
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, Self, TypeVar

from fastsim_store.errors import BudgetError, FastsimError, InputError
from fastsim_store.support.arguments import checked
from fastsim_store.support.machine import default_budget, usable_cores
from fastsim_store.support.paths import as_path
from fastsim_store.support.scratch import TempDir

Advance = Callable[[int], object]

_QUIET_SECONDS = 1.0

Memory = int | float | str | None

Item = TypeVar("Item")

_ONLY_PLANNING = ContextVar("only_planning", default=False)
_MOST_THREADS = 1024
_SIZE = re.compile(r"\s*(\d+\.?\d*(?:e\d+)?)\s*(?:([kmgt])(i)?)?b?\s*", re.IGNORECASE)


@contextmanager
def progress_bar(
    show: bool | None, label: str, total: int | None, unit: str = "rows"
) -> Iterator[Advance]:
    """Yield a function that adds to the work done.

    With `show=None` the bar appears only for long work, on a terminal or in a notebook.
    """
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not (watched if show is None else show):
        yield lambda done: None
        return
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[misc]
        monitor_interval = 0  # tqdm's monitor thread would outlive the call

    delay = 0 if show else _QUIET_SECONDS
    with Bar(
        desc=label, total=total, unit=f" {unit}", unit_scale=True, delay=delay, leave=False
    ) as bar:
        yield bar.update


class Resources(NamedTuple):
    """What a public function was allowed, checked once and passed inward as one value."""

    memory: int  # bytes
    threads: int
    progress: bool | None = None
    temp_dir: TempDir = None

    @classmethod
    @checked
    def of(
        cls,
        memory: object = None,
        threads: object = None,
        progress: bool | None = None,
        temp_dir: TempDir = None,
    ) -> Self:
        folder = as_path(temp_dir, "temp_dir") if temp_dir else None
        return cls(memory_bytes(memory), _thread_count(threads), progress, folder)

    def share(self, fraction: float) -> Self:
        """Keep a part of the memory, as `share_of` does."""
        return self._replace(memory=share_of(self.memory, fraction))

    def progress_bar(
        self, label: str, total: int | None, unit: str = "rows"
    ) -> AbstractContextManager[Advance]:
        return progress_bar(self.progress, label, total, unit)

    def keywords(self) -> dict[str, Any]:
        """Give these as the keywords of a public function that needs no `temp_dir`."""
        return {"memory": self.memory, "threads": self.threads, "progress": self.progress}


def memory_bytes(memory: object) -> int:
    """The budget in bytes, from a number, text such as "64MB" or "1GiB", or the default."""
    name = "memory"
    if memory is None:
        name = "FASTSIM_MEMORY"
        memory = os.environ.get("FASTSIM_MEMORY") or default_budget()
    size = math.nan
    if isinstance(memory, str):
        if match := _SIZE.fullmatch(memory):
            power = " kmgt".index((match[2] or " ").lower())
            size = float(match[1]) * (1024 if match[3] else 1000) ** power
    elif isinstance(memory, numbers.Real) and not isinstance(memory, bool):
        size = float(memory)
    if not 1 <= size < math.inf:
        raise BudgetError(
            f'{name} must be bytes or a size such as "64MB" or "1GiB", not {memory!r}'
        )
    return int(size)


def ambient_budget() -> int:
    """Give the default budget to a call that has no `memory=`, even if the setting is bad."""
    try:
        return memory_bytes(None)
    except BudgetError:
        return default_budget()


class _Share(int):
    """Bytes that remember the budget they came from, so that a refusal can speak of that."""

    whole: int
    fraction: float


def share_of(budget: int, fraction: float) -> int:
    """Give part of a budget to a step that may refuse it."""
    share = _Share(max(1, budget * fraction))
    share.whole = getattr(budget, "whole", budget)
    share.fraction = getattr(budget, "fraction", 1) * fraction
    return share


def require_memory(budget: int, least: int, job: str) -> None:
    """Refuse a budget that cannot work, naming the least that the caller's `memory=` must be."""
    if budget < least or _ONLY_PLANNING.get():
        if isinstance(budget, _Share):
            least = math.ceil((least + 1) / budget.fraction)
            budget = budget.whole
        error = BudgetError(
            f"a memory budget of {budget / 1e6:g}MB is too small for {job}: "
            f"it needs at least {math.ceil(least / 1e6)}MB"
        )
        error.least = least
        raise error


@contextmanager
def planned_with(*steps: Callable[[], object]) -> Iterator[None]:
    """Have a refusal within the block name a budget that is also enough for `steps`.

    They are called only after a refusal, and each stops at its first `require_memory`. So a step
    may be given stand-ins for what the block would have made.
    """
    try:
        yield
    except BudgetError as first:
        greatest = first
        token = _ONLY_PLANNING.set(True)
        try:
            for step in steps if first.least else ():
                try:
                    step()
                except FastsimError as error:  # any other fault is reported once there is room
                    if isinstance(error, BudgetError) and error.least > greatest.least:
                        greatest = error
        finally:
            _ONLY_PLANNING.reset(token)
        raise greatest from None


def planned_for_each(
    step: Callable[[Item], object], items: Iterable[Item]
) -> AbstractContextManager[None]:
    """As `planned_with`, around a loop that takes one step for each of some items."""
    return planned_with(*(functools.partial(step, item) for item in items))


def positive_int(value: object, name: str) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < 1:
        raise InputError(f"{name} must be a whole number of at least 1, not {value!r}")
    return int(value)


def _thread_count(threads: object) -> int:
    """Check `threads`, or count the cores that affinity and any container quota leave."""
    return (
        usable_cores() if threads is None else min(positive_int(threads, "threads"), _MOST_THREADS)
    )
