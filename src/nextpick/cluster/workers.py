"""The connection to a Dask cluster, checked before any work is sent."""

import asyncio
import os
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from dask.sizeof import sizeof
from distributed import Client, Future, KilledWorker, Security, as_completed
from distributed.comm.core import connect

from nextpick import __version__
from nextpick.kernels.pool import serial_blas, threads
from nextpick.records import Record
from nextpick.support.errors import NextpickError
from nextpick.support.progress import progress

PATIENCE = 5  # seconds, for the scheduler to answer and for a first worker


Task: TypeAlias = "Future[Any]"

sizeof.register(Record, lambda record: sizeof(vars(record)))  # so that Dask moves the small input


class Workers:
    """A Dask client whose workers all have this release of nextpick.

    `slots` is the number of their threads.
    """

    def __init__(self, cluster: Any) -> None:
        if not cluster:  # Dask would take that as the wish for a new cluster
            raise NextpickError("Give the address of a Dask scheduler, such as tcp://HOST:8786.")
        self.client = cluster if isinstance(cluster, Client) else _connected(cluster)
        try:
            self.client.wait_for_workers(1, timeout=PATIENCE)
        except TimeoutError:
            raise NextpickError(f"The scheduler at {cluster} has no workers. Start some.") from None
        self.slots = sum(self.client.nthreads().values())

        def version() -> str:  # nested, so that it travels by value to a worker without nextpick
            try:
                return f"nextpick {__import__('nextpick').__version__}"
            except ImportError:
                return "no nextpick"

        for worker, theirs in self.client.run(version).items():
            if theirs != f"nextpick {__version__}":
                raise NextpickError(
                    f"The worker {worker} has {theirs}, and this is {__version__}. Install the "
                    "same on all."
                )

    def check_visible(self, path: Path) -> None:
        """Refuse a path that any worker cannot see."""
        for worker, sees in self.client.run(os.path.exists, str(path)).items():
            if not sees:
                cure = "Put it on storage that all share." if path.exists() else "Nor is it here."
                raise NextpickError(f"The worker {worker} cannot see {path}. {cure}")

    def run(self, work: Callable[..., Any], *inputs: "Task | list[Task]", **given: Any) -> Task:
        """Submit `work(*results of inputs, **given)`, and return its task.

        Nothing is scattered, so Dask can compute again whatever a worker loses.
        """
        name = getattr(work, "__name__", "work").strip("<_>")
        key = f"{name}-{uuid.uuid4().hex}"
        return self.client.submit(partial(_alone, work, given), *inputs, key=key)

    def hold(self, value: Any) -> Task:
        """Return a task that holds a value, so that it is sent once however many tasks need it."""
        return self.run(lambda value: value, value=value)

    def each(self, futures: Sequence[Task], label: str | None = None) -> Iterator[Any]:
        """Yield the tasks' results in order, fetched one at a time."""
        with progress(label, len(futures)) as advance:
            for future in futures:
                yield result(future)
                advance(1)

    def finish(self, futures: Sequence[Task], label: str | None = None) -> None:
        """Wait until every task has succeeded, without fetching what they give."""
        with progress(label, len(futures)) as advance:
            for future in as_completed(futures, loop=self.client.loop):
                if future.status in ("error", "cancelled"):
                    result(future)
                advance(1)

    def shuffled(self, cut: Sequence[Task], count: int) -> list[list[Task]]:
        """Regroup tasks that each give `count` partitions into `count` lists of tasks.

        List n has the nth partition of each task in `cut`, in their order.
        """
        return [
            [self.run(_partition, whole, place=place) for whole in cut] for place in range(count)
        ]


def _connected(address: Any) -> Client:
    async def greet() -> None:
        arguments = Security().get_connection_args("client")
        (await asyncio.wait_for(connect(address, **arguments), PATIENCE)).abort()

    try:
        # A Client would wait for ever on a port that speaks something else, such as the dashboard.
        if isinstance(address, str):
            with ThreadPoolExecutor(1) as thread:  # this one may have an event loop already
                thread.submit(asyncio.run, greet()).result()
        return Client(address, timeout=PATIENCE, set_as_default=False)
    except (OSError, ValueError):
        raise NextpickError(
            f"No Dask scheduler answers at {address}. Check the address; the usual port is 8786."
        ) from None


def result(future: Task) -> Any:
    """Wait for a task and return its result. Explain it if workers died or it was cancelled."""
    try:
        return future.result()
    except KilledWorker:
        raise NextpickError(
            "Workers keep dying on one task, probably for lack of memory. Give them more."
        ) from None
    except CancelledError as error:
        reason = getattr(error, "reason", "unknown")
        raise NextpickError(
            f"A task was cancelled on the cluster (reason: {reason}), so the work is not whole. "
            "Check the scheduler, and run it again."
        ) from None


def _alone(work: Callable[..., Any], given: dict[str, Any], *inputs: Any) -> Any:
    with threads(1), serial_blas():  # Dask decides how many tasks share a worker
        return work(*inputs, **given)


def _partition(partitions: Sequence[Any], place: int) -> Any:
    return partitions[place]
