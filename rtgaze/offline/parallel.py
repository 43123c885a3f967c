"""One job for each recording, on this machine's cores or on a Dask cluster. A job that fails stops no other."""

import _thread
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, NoReturn, TypeVar

import cv2
from threadpoolctl import threadpool_limits

from rtgaze.core.errors import RtgazeError, explained

Item = TypeVar("Item")
Result = TypeVar("Result")
CONNECT_S = 10
MAX_WORKERS = 61 if sys.platform == "win32" else 1024  # Windows cannot wait for more


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_all(
    job: Callable[[Item], Result], items: Sequence[Item], workers: int, scheduler: str | None = None
) -> Iterator[tuple[Item, Result | RtgazeError]]:
    """Each item with its result or its failure, as they finish."""
    if scheduler is not None:
        yield from _on_cluster(job, items, scheduler)
    elif min(workers, len(items)) == 1:
        yield from ((item, _guarded(job, item)) for item in items)
    else:
        yield from _on_cores(job, items, workers)


def _guarded(job: Callable[[Item], Result], item: Item) -> Result | RtgazeError:
    cv2.setNumThreads(1)  # a core for each job, which also makes results the same wherever they are computed
    try:
        with threadpool_limits(1):
            return job(item)
    except RtgazeError as error:
        return error
    except (OSError, MemoryError) as error:
        return RtgazeError(f"{item}: {explained(error)}")
    except Exception as error:
        return RtgazeError(f"{item} failed with {type(error).__name__}: {error}")


def _on_cores(
    job: Callable[[Item], Result], items: Sequence[Item], workers: int
) -> Iterator[tuple[Item, Result | RtgazeError]]:
    lost = []
    context, size = multiprocessing.get_context("spawn"), min(workers, len(items), MAX_WORKERS)
    theirs, ours = context.Pipe(duplex=False)
    # Our end closes first, which ends the workers, and then the pool waits for them.
    with theirs, ProcessPoolExecutor(size, context, start_worker, (theirs,)) as pool, ours:
        # Workers inherit this, so a Ctrl-C while they start prints no traceback from each.
        on_ctrl_c = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            futures = {pool.submit(run_until_stopped, _guarded, job, item): item for item in items}
        finally:
            signal.signal(signal.SIGINT, on_ctrl_c)
        for future in as_completed(futures):
            if isinstance(future.exception(), BrokenProcessPool):
                lost.append(futures[future])
            else:
                yield futures[future], future.result()
    if len(items) == 1 and lost:
        yield lost[0], RtgazeError(f"The process that worked on {lost[0]} died. Check the free memory.")
    elif lost:
        # One worker's death takes the pool with it. Those that were under way go alone, to tell which it was.
        lost = [item for item in items if item in lost]
        for part in filter(None, [*([item] for item in lost[:workers]), lost[workers:]]):
            yield from _on_cores(job, part, workers)


def _on_cluster(
    job: Callable[[Item], Result], items: Sequence[Item], scheduler: str
) -> Iterator[tuple[Item, Result | RtgazeError]]:
    import distributed

    try:
        client = distributed.Client(scheduler, timeout=CONNECT_S)
    except (OSError, ValueError) as error:
        raise RtgazeError(f"No Dask scheduler answers at {scheduler}. Give its address, as tcp://HOST:8786.") from error
    with client:
        futures = {client.submit(_guarded, job, item, pure=False): item for item in items}
        for future in distributed.as_completed(futures):
            try:
                yield futures[future], future.result()
            except Exception as error:  # its workers kept dying, or they lack rtgaze
                yield futures[future], RtgazeError(f"{futures[future]} failed on the cluster: {error!r}")


CLEAN_UP_S = 5
_busy = threading.Lock()


def start_worker(lifeline: Connection) -> None:
    """Only the parent holds the other end. Windows has no signal that it could send and we could handle."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent
    signal.signal(signal.SIGTERM, _unwind)

    def end_with_parent() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()
        _thread.interrupt_main(signal.SIGTERM)
        _busy.acquire(timeout=CLEAN_UP_S)
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()


def run_until_stopped(function: Callable[..., Result], *arguments: Any) -> Result:
    try:
        with _busy:
            return function(*arguments)
    except SystemExit:
        os._exit(1)  # or the pool would hand this worker the next job


def _unwind(*_: object) -> NoReturn:
    signal.signal(signal.SIGTERM, lambda *_: None)  # a second must not cut the cleaning short
    raise SystemExit(1)
