"""Where requests meet the model: a short queue, one thread, and batches of what has gathered."""

import asyncio
import math
import queue
import threading
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

from nextpick.feedback.live import LiveModel
from nextpick.kernels.pool import serial_blas, threads
from nextpick.recommender import Recommender
from nextpick.server.answers import plain_lists
from nextpick.server.messages import Asker
from nextpick.support.errors import NextpickError, collected_notes

Result = TypeVar("Result")

MOST_WAITING, MOST_WRITING = 512, 128
BATCH = 64
LONGEST_WAIT, IDLE = 10.0, 2.0  # seconds

_NOBODY = Asker()


class Overloaded(NextpickError):
    def __init__(self) -> None:
        super().__init__("The server is overloaded. Try again shortly.")


@dataclass(slots=True)
class _Job:
    future: "asyncio.Future[Any]"
    asker: Asker
    # A function of the model, or the k and conditions of a plain list, which can share a batch.
    work: Callable[[Recommender], Any] | tuple[int, tuple[str, ...]]
    deadline: float
    outcome: Any = None


class RequestQueue:
    def __init__(self, live: LiveModel) -> None:
        self.live = live  # replaced when the model's file is
        self._loop = asyncio.get_running_loop()
        self._waiting: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._writer, self._writing = ThreadPoolExecutor(1), 0
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._waiting.put(None)
        self._thread.join()
        self._writer.shutdown()

    async def ask(
        self,
        work: Callable[[Recommender], Any] | tuple[int, tuple[str, ...]],
        asker: Asker = _NOBODY,
    ) -> tuple[Any, list[str]]:
        """The result, and the notes that were made on the way to it."""
        if self._waiting.qsize() >= MOST_WAITING:
            raise Overloaded
        job = _Job(self._loop.create_future(), asker, work, self._loop.time() + LONGEST_WAIT)
        self._waiting.put(job)
        return await job.future

    async def write(self, work: Callable[[], Result]) -> Result:
        """On a thread of its own, so that lists do not wait for the disk."""
        if self._writing >= MOST_WRITING:
            raise Overloaded
        deadline = self._loop.time() + LONGEST_WAIT

        def in_time() -> Result:
            if self._loop.time() > deadline:
                raise Overloaded
            return work()

        self._writing += 1
        try:
            return await self._loop.run_in_executor(self._writer, in_time)
        finally:
            self._writing -= 1

    def _serve(self) -> None:
        with threads(1), serial_blas():  # the other cores are for the other workers
            while job := self._next():
                jobs = [job]
                while len(jobs) < BATCH and not self._waiting.empty():
                    if (job := self._waiting.get()) is None:
                        self._waiting.put(None)
                        break
                    jobs.append(job)
                try:
                    self._answer(jobs)
                except Exception as error:  # a fault must fail its requests, not the thread
                    for each in jobs:
                        each.outcome = each.outcome or error
                self._loop.call_soon_threadsafe(_deliver, jobs)

    def _next(self) -> _Job | None:
        try:
            return self._waiting.get(timeout=IDLE)
        except queue.Empty:  # a job for nobody, so that the store's state stays known
            return _Job(self._loop.create_future(), _NOBODY, lambda _: None, math.inf)

    def _answer(self, jobs: list[_Job]) -> None:
        live, alike = self.live, defaultdict(list)
        live.refresh()
        rec = live.recommender
        for job in jobs:
            if self._loop.time() > job.deadline:
                job.outcome = Overloaded()
            elif isinstance(job.work, tuple):
                alike[job.work].append(job)
            else:
                job.outcome = _attempt(job.work, rec)
        for (k, where), group in alike.items():
            _answer_alike(rec, group, k, where)


def _answer_alike(rec: Recommender, jobs: list[_Job], k: int, where: tuple[str, ...]) -> None:
    outcome = _attempt(lambda _: plain_lists(rec, [job.asker for job in jobs], k, where), rec)
    if isinstance(outcome, Exception):
        for job in jobs:
            job.outcome = outcome
        return
    lists, notes = outcome
    for job, rows in zip(jobs, lists, strict=True):
        if not rows and len(jobs) > 1:  # the advice on an empty list is its user's own
            _answer_alike(rec, [job], k, where)
        elif (user := job.asker.user) is None or rec.knows(user):
            job.outcome = rows, notes
        else:
            job.outcome = rows, [f"Unknown user {user!r}: treated as new.", *notes]


def _attempt(
    work: Callable[[Recommender], Any], rec: Recommender
) -> tuple[Any, list[str]] | Exception:
    try:
        with collected_notes() as notes:
            return work(rec), notes
    except Exception as error:
        return error


def _deliver(jobs: list[_Job]) -> None:
    for job in jobs:
        if job.future.cancelled():
            continue
        if isinstance(job.outcome, Exception):
            job.future.set_exception(job.outcome)
        else:
            job.future.set_result(job.outcome)
