"""Do one job for each recording, on this machine's cores or on a Dask cluster. A job that fails stops no other."""

import _thread
import os
import signal
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import as_completed
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import cv2
import loky
from threadpoolctl import threadpool_limits

from rtgaze.core.errors import RtgazeError, explained

Item = TypeVar("Item")
Result = TypeVar("Result")
CONNECT_S = 10
CLEAN_UP_S = 5  # how long a worker may take to remove its drafts
MAX_WORKERS = 60 if os.name == "nt" else 1024  # Windows cannot wait for more processes
_working = threading.Lock()  # held in a worker while it runs a job


@dataclass(repr=False)
class Outcome:
    """What `import_video`, `process` or `export` did. It prints as the lines that the command would show.

    Attributes:
        folders: The recordings that were imported, processed or exported.
        notes: What was done, and what a user should know about it.
        failures: The reason for each recording or video that failed, by its path.
    """

    folders: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)

    def __repr__(self) -> str:
        return "\n".join([*self.notes, *(f"Failed: {reason}" for reason in self.failures.values())])


Progress = Callable[[float, Outcome], None]  # takes the share that is done, and what has happened since its last call


def gather(results: Iterable[tuple[Any, Outcome | RtgazeError]], count: int, progress: Progress | None) -> Outcome:
    """Add up the outcomes of several jobs.

    Args:
        results: Each job's item, with its outcome or its error.
        count: The number of jobs.
        progress: Is told of each job as it ends. Without it, each failure is a warning, so that none goes unseen.

    Returns:
        The outcome of them all.

    Raises:
        RtgazeError: If every job failed.
    """
    total = Outcome()
    for done, (item, result) in enumerate(results, 1):
        if isinstance(result, RtgazeError):
            if count == 1:
                raise result
            result = Outcome(failures={str(item): str(result)})
        total.folders += result.folders
        total.notes += result.notes
        total.failures |= result.failures
        if progress:
            progress(done / count, result)
    if len(total.failures) == count:
        raise RtgazeError(f"{count} of {count} failed. The first: {next(iter(total.failures.values()))}")
    for reason in () if progress else total.failures.values():
        warnings.warn(reason, stacklevel=3)
    total.folders.sort()
    return total


def run_all(
    job: Callable[[Item], Result], items: Sequence[Item], workers: int | None, scheduler: str | None = None
) -> Iterator[tuple[Item, Result | RtgazeError]]:
    """Run a job on each item.

    Args:
        job: A function that can be pickled.
        items: Its arguments. An item's `str` names it in errors.
        workers: How many jobs run at a time; by default one for each core. With one, they run in this process.
        scheduler: The address of a Dask scheduler that does the work instead.

    Returns:
        Each item with its result or its error, as they finish.

    Raises:
        RtgazeError: If `workers` is not a count, or the scheduler does not answer.
    """
    workers = min(core_count(workers), len(items), MAX_WORKERS)
    if scheduler is not None:
        return _on_cluster(job, items, scheduler)
    if workers == 1:
        return ((item, _run(job, item)) for item in items)
    return _on_cores(job, items, workers)


def core_count(workers: int | None = None) -> int:
    """Return `workers`, or else the number of cores. Raises `RtgazeError` if it is not a count."""
    if workers is not None and not (isinstance(workers, int) and workers > 0):
        raise RtgazeError(f"`workers=` is {workers!r}. Give a whole number from 1, or leave it out to use every core.")
    return workers or loky.cpu_count()


@contextmanager
def one_core_each() -> Iterator[None]:
    """Keep each call of OpenCV and BLAS to one core, which also makes results the same wherever they are computed."""
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        cv2.setNumThreads(threads)


def _run(job: Callable[[Item], Result], item: Item) -> Result | RtgazeError:
    try:
        with one_core_each():
            return job(item)
    except RtgazeError as error:
        return error
    except (OSError, MemoryError) as error:
        return RtgazeError(f"{item}: {explained(error)}")
    except Exception as error:
        failure = RtgazeError(f"{item} failed with {type(error).__name__}: {error}")
        failure.__cause__ = error
        return failure


def _on_cluster(
    job: Callable[[Item], Result], items: Sequence[Item], scheduler: str
) -> Iterator[tuple[Item, Result | RtgazeError]]:
    import distributed

    try:
        client = distributed.Client(scheduler, timeout=CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise RtgazeError(f"No Dask scheduler answers at {scheduler}. Give its address, as tcp://HOST:8786.") from error
    with client:
        futures = {client.submit(_run, job, item, pure=False): item for item in items}
        for future in distributed.as_completed(futures, loop=client.loop):
            try:
                yield futures[future], future.result()
            except Exception as error:  # its workers kept dying, or they lack rtgaze
                yield futures[future], RtgazeError(f"{futures[future]} failed on the cluster: {error!r}")


def _on_cores(
    job: Callable[[Item], Result], items: Sequence[Item], workers: int
) -> Iterator[tuple[Item, Result | RtgazeError]]:
    """Loky's workers do not import the caller's script, so that needs no `__main__` guard and may be a notebook."""
    lost = []
    workers_end, our_end = Pipe(duplex=False)
    pool = loky.ProcessPoolExecutor(min(workers, len(items)), initializer=_start_worker, initargs=(workers_end,))
    # Our end of the pipe closes first, which ends the workers, and then the pool waits for them.
    with workers_end, pool, our_end:
        with _ignoring_ctrl_c():
            futures = {pool.submit(_run_in_worker, job, item): item for item in items}
        for future in as_completed(futures):
            if isinstance(future.exception(), loky.BrokenProcessPool):
                lost.append(futures[future])
            else:
                yield futures[future], future.result()
    if len(items) == 1 and lost:
        yield lost[0], RtgazeError(f"The process that worked on {lost[0]} died. Check the free memory.")
    elif lost:
        # One worker's death takes the pool with it. The jobs that were running are repeated alone, to find the cause.
        lost = [item for item in items if item in lost]
        for part in filter(None, [*([item] for item in lost[:workers]), lost[workers:]]):
            yield from _on_cores(job, part, workers)


@contextmanager
def _ignoring_ctrl_c() -> Iterator[None]:
    """Workers that start meanwhile inherit this, so Ctrl-C does not print a traceback from each."""
    on_main_thread = threading.current_thread() is threading.main_thread()  # no other may set a handler
    before = signal.signal(signal.SIGINT, signal.SIG_IGN) if on_main_thread else None
    try:
        yield
    finally:
        if before is not None:
            signal.signal(signal.SIGINT, before)


def _start_worker(pipe: Connection) -> None:
    """Make this worker remove its drafts and end when the parent closes the pipe, or dies.

    A draft can hold face video, so the worker must not just be killed, and Windows has no gentler signal.
    """
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent
    signal.signal(signal.SIGTERM, _unwind)

    def end_with_parent() -> None:
        with suppress(EOFError, OSError):
            pipe.recv_bytes()
        _thread.interrupt_main(signal.SIGTERM)
        _working.acquire(timeout=CLEAN_UP_S)
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()


def _run_in_worker(job: Callable[[Item], Result], item: Item) -> Result | RtgazeError:
    try:
        with _working:
            return _run(job, item)
    except SystemExit:
        os._exit(1)  # or the pool would hand this worker the next job


def _unwind(*_: object) -> NoReturn:
    signal.signal(signal.SIGTERM, lambda *_: None)  # a second signal must not cut the cleaning short
    raise SystemExit(1)
