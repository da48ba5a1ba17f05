"""Spreads work over processes, and gives the results in order with only a few in memory at a time."""

import multiprocessing
import os
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager, suppress
from itertools import chain, islice
from multiprocessing.context import SpawnContext, SpawnProcess
from types import ModuleType
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_SAFE_PATH = "PYTHONSAFEPATH"
_AHEAD = 8
"""Items in flight for each worker, so that one slow item does not idle the rest."""


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def ordered_map(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    workers: int | None = None,
    on_crash: Callable[[Item], Result],
    scheduler: str | None = None,
) -> Iterator[Result]:
    """`on_crash` gives the result for an item that kills its process, even when it is tried alone.

    With `scheduler`, the address of a Dask scheduler, the work runs on its cluster.
    """
    items = iter(items)
    if scheduler is not None:
        from evalproctor.core.cluster import cluster_map

        yield from cluster_map(work, items, scheduler, _AHEAD, on_crash)
        return
    first = list(islice(items, 2))
    items, workers = chain(first, items), workers or usable_cores()
    if workers == 1 or len(first) < 2:
        yield from map(work, items)
        return
    while lost := (yield from _until_broken(work, items, _pool(workers), workers * _AHEAD)):
        for item in lost:
            with _pool(1) as alone:
                try:
                    yield alone.submit(work, item).result()
                except BrokenExecutor:
                    yield on_crash(item)


def in_background(work: Callable[[], Result]) -> Callable[[], Result]:
    """Starts `work` in a fork, and gives the function that waits for its result.

    With no core to spare, no safe fork, or a child that fails, that function does the work itself.
    """
    if usable_cores() == 1 or not _can_fork() or multiprocessing.current_process().daemon:
        return work
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def send() -> None:
        receiver.close()
        with suppress(BaseException):
            sender.send(work())

    child = context.Process(target=send, daemon=True)
    try:
        child.start()
    except OSError:
        return work
    finally:
        sender.close()

    def wait() -> Result:
        with receiver, suppress(EOFError, OSError):
            result: Result = receiver.recv()
            child.join()
            return result
        return work()

    return wait


def _until_broken(
    work: Callable[[Item], Result], items: Iterator[Item], executor: Executor, ahead: int
) -> Generator[Result, None, list[Item]]:
    """Returns the items that were in flight if a worker died."""
    waiting: deque[Item] = deque()
    futures: deque[Future[Result]] = deque()
    try:
        while True:
            for item in islice(items, ahead - len(waiting)):
                waiting.append(item)
                futures.append(executor.submit(work, item))
            if not waiting:
                return []
            yield futures.popleft().result()
            waiting.popleft()
    except BrokenExecutor:
        return list(waiting)
    finally:
        executor.shutdown(cancel_futures=True)


def _pool(workers: int) -> Executor:
    if _can_fork():
        return ProcessPoolExecutor(workers, multiprocessing.get_context("fork"))
    with _safe_path():  # This starts the resource tracker.
        return ProcessPoolExecutor(workers, _Spawn())


@contextmanager
def _safe_path() -> Iterator[None]:
    """A spawned Python would import from the working directory first, which may be the inspected one."""
    before = os.environ.get(_SAFE_PATH)
    os.environ[_SAFE_PATH] = "1"
    try:
        yield
    finally:
        if before is None:
            os.environ.pop(_SAFE_PATH, None)
        else:
            os.environ[_SAFE_PATH] = before


def _can_fork() -> bool:
    """A fork starts at once with all that is imported, but is safe only with no other thread.

    It asks the kernel, since `threading` does not know the threads of native libraries.
    """
    try:
        return sys.platform == "linux" and len(os.listdir("/proc/self/task")) == 1
    except OSError:
        return False


class _ScriptlessProcess(SpawnProcess):
    """Does not run the caller's script again, which may have no `__main__` guard."""

    def start(self) -> None:
        script, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
        try:
            with _safe_path():
                super().start()
        finally:
            sys.modules["__main__"] = script


class _Spawn(SpawnContext):
    Process = _ScriptlessProcess
