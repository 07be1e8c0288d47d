"""Independent pieces of work on as many threads as can start. With none, the caller does them."""

import itertools
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager, suppress
from queue import SimpleQueue
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastsim_store.support.machine import MIB, address_space_left

# A thread reserves a stack and a heap of its own at once, and a BLAS buffer when it multiplies.
_ROOM_TO_START = 256 * MIB
_ROOM_TO_MULTIPLY = 32 * MIB

Submit = Callable[..., Future[Any]]

Item = TypeVar("Item")
Result = TypeVar("Result")

# A word as a Python string in a list. One wide character makes every other as wide.
STRING_BYTES = 96
BYTES_PER_CHARACTER = 4


def ignore(value: object) -> None:
    """Do nothing: the default of a callback."""


def start_threads(
    job: Callable[[], object], count: int, daemon: bool = False
) -> list[threading.Thread]:
    """Start up to `count` threads that run `job`, leaving address space for the work itself."""
    started: list[threading.Thread] = []
    with suppress(RuntimeError, MemoryError):  # a limit on processes or on memory
        while len(started) < count and _room_for_another():
            thread = threading.Thread(target=job, name="fastsim", daemon=daemon)
            thread.start()
            started.append(thread)
    return started


@contextmanager
def thread_pool(count: int) -> Iterator[Submit]:
    """Yield `submit(job, *arguments)`. Jobs start in order, and no thread outlives the block."""
    waiting: SimpleQueue[Any] = SimpleQueue()
    threads: list[threading.Thread] = []
    ended = threading.Event()

    def serve() -> None:
        while (task := waiting.get()) and not ended.is_set():
            _run(*task)
            del task  # or an idle thread would hold its last result

    def submit(job: Callable[..., object], *arguments: object) -> Future[Any]:
        future: Future[Any] = Future()
        if len(threads) < count:
            threads.extend(start_threads(serve, 1, daemon=True))
        if threads:
            waiting.put((future, job, arguments))
        else:
            future.set_result(job(*arguments))
        return future

    try:
        yield submit
    finally:
        ended.set()
        for _ in range(len(threads) + 1):  # Ctrl-C may have kept one off the list
            waiting.put(None)
        for thread in threads:
            thread.join()


def _run(future: Future[Any], job: Callable[..., object], arguments: tuple[object, ...]) -> None:
    try:
        future.set_result(job(*arguments))
    except BaseException as error:
        future.set_exception(error)


def _room_for_another() -> bool:
    return address_space_left() >= _ROOM_TO_START + _ROOM_TO_MULTIPLY * threading.active_count()


def in_order(
    job: Callable[[Item], Result], items: Iterable[Item], threads: int, one_by_one: bool = False
) -> Generator[Result, None, None]:
    """Yield each `job(item)`. At most `threads` jobs or their results exist at a time.

    `items` runs on the caller's thread. With `one_by_one`, the jobs queue for a single thread.
    Closing the generator ends its threads.
    """
    if threads == 1:
        yield from map(job, items)
        return
    running: deque[Future[Result]] = deque()
    with thread_pool(1 if one_by_one else threads) as submit:
        for item in items:
            if len(running) == threads:
                yield running.popleft().result()
            running.append(submit(job, item))
        while running:
            yield running.popleft().result()


def map_in_order(
    job: Callable[[Item], Result],
    items: Iterable[Item],
    threads: int,
    accept: Callable[[Result], object] = ignore,
    one_by_one: bool = False,
) -> None:
    """Pass each result of `in_order` to `accept`. No thread outlives the call."""
    with closing(in_order(job, items, threads, one_by_one)) as results:
        for result in results:
            accept(result)
            del result


@contextmanager
def shared_out(count: int, work: Callable[[int], object], helpers: int) -> Iterator[None]:
    """Have helpers call `work` on 0 to `count` while the body runs; then the caller joins in."""
    numbers = iter(range(count))
    lock = threading.Lock()
    ended = threading.Event()
    caller = threading.get_ident()

    def drain() -> None:
        try:
            while not ended.is_set():
                with lock:
                    number = next(numbers, None)
                if number is None:
                    return
                work(number)
        finally:
            ended.set()  # after a failure, the others take no more

    def help_out() -> None:
        # With no thread to start, the pool runs a job at once, and work may wait for the body.
        if threading.get_ident() != caller:
            drain()

    with thread_pool(helpers) as submit:
        try:
            helping = [submit(help_out) for _ in range(min(helpers, count))]
            yield
            drain()
        finally:
            ended.set()
        for helper in helping:
            helper.result()


def spans(size: int, step: int) -> Iterable[tuple[int, int]]:
    """Cut [0, size) into (start, stop) pairs of at most `step`."""
    return ((start, min(start + step, size)) for start in range(0, size, step))


def slices(size: int, step: int) -> Iterator[slice]:
    return itertools.starmap(slice, spans(size, step))


def spans_within(costs: NDArray[np.int64], most: int) -> Iterator[tuple[int, int]]:
    """Cut items into (start, stop) pairs that cost `most` at most, or that hold one item."""
    totals = np.cumsum(costs)
    start = 0
    while start < len(costs):
        allowed = totals[start] - costs[start] + most
        stop = max(start + 1, int(totals.searchsorted(allowed, "right")))
        yield start, stop
        start = stop


def by_bytes(
    words: Iterable[str], memory: int, each: int = 0, most: int | None = None
) -> Iterator[list[str]]:
    """Cut words into lists of `most` at most that fit `memory`, at `each` more bytes a word."""
    batch: list[str] = []
    room = memory
    for word in words:
        cost = STRING_BYTES + each + BYTES_PER_CHARACTER * len(word)
        if batch and (cost > room or len(batch) == most):
            yield batch
            batch = []
            room = memory
        batch.append(word)
        room -= cost
    if batch:
        yield batch
