"""Progress of long work, on standard error. Quick work shows nothing."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from nextpick.support.errors import log, printable

QUIET_SECONDS = 1.5

_shown = threading.Lock()


@contextmanager
def progress(label: str | None, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with each amount done. Only the outermost task is shown."""
    if label is None or not _shown.acquire(blocking=False):
        yield lambda amount: None
        return
    task = _Task(printable(label), total)
    watcher = threading.Thread(target=task.watch, daemon=True)
    watcher.start()
    try:
        yield task.advance
    finally:
        task.finished.set()
        watcher.join()
        _shown.release()


class _Task:
    def __init__(self, label: str, total: int | None) -> None:
        self.label, self.total, self.done = label, total, 0
        self.finished = threading.Event()

    def advance(self, amount: int) -> None:
        self.done += amount

    def watch(self) -> None:
        if self.finished.wait(QUIET_SECONDS):
            return
        if not sys.stderr.isatty():
            log.info(f"{self.label}...")
            return
        from tqdm import tqdm

        layout = "{l_bar}{bar:30}| {remaining} left" if self.total else "{desc}... {elapsed}"
        bar: Any
        with tqdm(
            desc=self.label, total=self.total, initial=self.done, bar_format=layout, leave=False
        ) as bar:
            while not self.finished.wait(0.2):
                bar.n = self.done
                bar.refresh()
