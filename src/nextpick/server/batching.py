"""Where requests meet the model: a short queue, one thread, and batches of what has gathered."""

import asyncio
import math
import queue
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from nextpick.feedback.experiments.variants import CONTROL
from nextpick.feedback.store import Store
from nextpick.kernels.pool import serial_blas, threads
from nextpick.lists.askers import Asker
from nextpick.live.changes import Event
from nextpick.recommender import Recommender
from nextpick.server.browsers import Browser
from nextpick.server.questions import Question, Shown
from nextpick.server.served import Assignment, Served
from nextpick.support.errors import NextpickError, collected_notes

Result = TypeVar("Result")

MOST_WAITING, MOST_WRITING = 512, 128
BATCH = 64
AT_A_TIME = 48  # events of a large batch are applied, and then lists have a turn
LONGEST_WAIT, IDLE = 10.0, 2.0  # seconds

_NOBODY = Asker()


class Overloaded(NextpickError):
    def __init__(self) -> None:
        super().__init__("The server is overloaded. Try again shortly.")


class Listed(NamedTuple):
    """The answer to one request for a list, or for shelves."""

    lists: list[Shown]
    notes: list[str]
    user_id: str  # whose history it is for; blank for nobody
    assignment: Assignment


@dataclass(slots=True)
class _Job:
    future: "asyncio.Future[Any]"
    asker: Asker
    work: Callable[[Recommender], Any] | Question
    deadline: float
    browser: Browser | None = None
    outcome: Any = None


_Assigned = tuple[_Job, str, Assignment]  # with the id of the history that it is for


class RequestQueue:
    """Passes the routes' work to the one thread that uses the models, or the one that writes."""

    def __init__(self, served: Served) -> None:
        self.served = served
        self._loop = asyncio.get_running_loop()
        self._waiting: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._writer, self._writing = ThreadPoolExecutor(1), 0
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Finish the work that is waiting, and stop both threads."""
        self._waiting.put(None)
        self._thread.join()
        self._writer.shutdown()

    async def ask(self, work: Callable[[Recommender], Result]) -> tuple[Result, list[str]]:
        """Run `work` on the control model in its turn, and return its result and its notes."""
        return await self._in_turn(work, _NOBODY)

    async def list_for(
        self, asker: Asker, question: Question, browser: Browser | None = None
    ) -> Listed:
        """Return an asker's list from their variant. Like questions are answered in one batch."""
        return await self._in_turn(question, asker, browser)

    async def _in_turn(
        self,
        work: Callable[[Recommender], Any] | Question,
        asker: Asker,
        browser: Browser | None = None,
    ) -> Any:
        if self._waiting.qsize() >= MOST_WAITING:
            raise Overloaded
        job = _Job(
            self._loop.create_future(), asker, work, self._loop.time() + LONGEST_WAIT, browser
        )
        self._waiting.put(job)
        return await job.future

    async def write(self, work: Callable[[Store], Result]) -> Result:
        """Run `work` on the store, and return its result.

        It runs on a thread of its own, so that lists do not wait for the disk.
        """
        if self._writing >= MOST_WRITING:
            raise Overloaded
        deadline = self._loop.time() + LONGEST_WAIT

        def in_time() -> Result:
            if self._loop.time() > deadline:
                raise Overloaded
            return work(self.served.store)

        self._writing += 1
        try:
            return await self._loop.run_in_executor(self._writer, in_time)
        finally:
            self._writing -= 1

    async def add_events(self, events: Sequence[Event]) -> int:
        """Store events, and return how many were new.

        A large batch is applied in parts before this returns, so that no list waits for all of it.
        """
        is_large, served = len(events) > AT_A_TIME, self.served
        try:
            added = await self.write(lambda store: store.add_events(events, is_large))
            with suppress(Overloaded):
                while is_large and served.control.is_behind:
                    await self.ask(lambda _: served.apply_more(AT_A_TIME))
        finally:
            served.store.unconfirmed = range(0)
        return added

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
        served, models = self.served, self.served.refreshed()
        alike: dict[tuple[str, Hashable], list[_Assigned]] = defaultdict(list)
        for job in jobs:
            if self._loop.time() > job.deadline:
                job.outcome = Overloaded()
            elif isinstance(job.work, Question):
                user_id = job.asker.id_in(models[CONTROL].data)
                assignment = served.assign(user_id)
                group = alike[assignment.variant, job.work.batch or id(job)]
                group.append((job, user_id, assignment))
            else:
                job.outcome = _attempt(job.work, models[CONTROL])
        for (variant, _), group in alike.items():
            _answer_alike(served, models[variant], group)


def _answer_alike(served: Served, rec: Recommender, group: list[_Assigned]) -> None:
    question, askers = group[0][0].work, [job.asker for job, _, _ in group]
    assert isinstance(question, Question)
    started = time.thread_time()
    outcome = _attempt(lambda _: question.answers(served, rec, askers), rec)
    seconds = (time.thread_time() - started) / len(group)
    for place, (job, user_id, assignment) in enumerate(group):
        if job.browser:
            served.limits.charge(job.browser.client, seconds)
        if isinstance(outcome, Exception):
            job.outcome = outcome
        else:
            lists, own_notes = outcome[0][place]
            job.outcome = Listed(lists, own_notes + outcome[1], user_id, assignment)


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
