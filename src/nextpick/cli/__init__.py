"""The `nextpick` command. Results go to standard output; progress and notes to standard error."""

import gc
import io
import logging
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from nextpick.cli.interrupts import interruptible
from nextpick.cli.options import Options, parse
from nextpick.support.database_urls import without_password
from nextpick.support.errors import NextpickError, Refused, log, printable
from nextpick.support.resources import core_quota, usable_cores


def program() -> int:
    """Run `main` as a process of its own, and return its exit status.

    Such a process need not search the libraries' objects for garbage, so it seldom collects any.
    """
    gc.set_threshold(500_000)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # around the command there is nothing to tidy
    if core_quota():  # BLAS and the tokenizer would start a thread for each core of the host
        for variable in "OMP_NUM_THREADS", "RAYON_NUM_THREADS":
            os.environ.setdefault(variable, str(usable_cores()))
    try:
        return main()
    finally:
        gc.freeze()


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command that the arguments give, and return its exit status.

    That is 0 for success, 2 for a mistake in the input, 3 for a refused retraining and 130 after
    Ctrl-C.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    handler = logging.StreamHandler(sys.stderr)
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        with interruptible():
            _run(parse(arguments))
    except NextpickError as error:
        message = str(error)
        for word in arguments or sys.argv[1:]:  # an error may quote a URL given in the wrong place
            message = message.replace(word, without_password(word))
        print(f"nextpick: {printable(message)}", file=sys.stderr)
        return 3 if isinstance(error, Refused) else 2
    except KeyboardInterrupt:
        print("nextpick: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:  # as after `| head`; without this Python complains again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    finally:
        log.removeHandler(handler)
    return 0


def _run(options: Options) -> None:
    from nextpick.kernels.pool import threads

    with threads(options.threads):
        if _trains_auto_here(options):  # so that compiling starts beside importing and reading
            import_module("nextpick.kernels.ahead").compile_ahead("train")
        import_module(f"nextpick.cli.{options.command}").run(options)
    sys.stdout.flush()


def _trains_auto_here(options: Options) -> bool:
    if options.command != "train":
        return bool(options.command == "demo")
    return options.model in (None, "auto") and not (options.config or options.cluster)
