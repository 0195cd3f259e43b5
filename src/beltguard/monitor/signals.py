"""Ending a command that runs until it is told to stop."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from beltguard.monitor.sources.camera import READER_NAME


@contextmanager
def until_told_to_stop() -> Iterator[threading.Event]:
    """Give an event that Ctrl-C, or a service manager's stop signal, sets."""
    stop = threading.Event()
    stopping = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGBREAK") if hasattr(signal, name)]
    # A handler can interrupt the main thread while it holds the event's lock, so another thread sets it.
    before = {
        number: signal.signal(number, lambda *_: threading.Thread(target=stop.set).start()) for number in stopping
    }
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def leave() -> None:
    """End the process at once if a camera's reader is still inside FFmpeg.

    Nothing can wake it, and it would abort the interpreter if it returned while that was shutting down.
    """
    owns_process = sys.stdout is sys.__stdout__  # not so where another program runs the command and collects its output
    if owns_process and any(thread.name == READER_NAME for thread in threading.enumerate()):
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(0)
