"""Lets Ctrl-C, or a notebook's stop button, end an SQL query."""

from __future__ import annotations

import contextlib
import signal
import threading
from collections.abc import Iterator

from ._library import SHOULD_STOP, Handle, c


@contextlib.contextmanager
def stopping_on_interrupt(options: Handle) -> Iterator[None]:
    """Python handles signals only while it runs, which here is in the callback. An exception there would be lost."""
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    raised: list[BaseException] = []

    def handle_and_hold(*arguments: object) -> None:
        try:
            handler(*arguments)  # type: ignore[arg-type]
        except BaseException as exception:
            raised.append(exception)

    should_stop = SHOULD_STOP(lambda _: bool(raised))
    c.osc_options_stop_when(options, should_stop, None)
    signal.signal(signal.SIGINT, handle_and_hold)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if raised:
            raise raised[0] from None
