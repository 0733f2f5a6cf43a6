"""Has a running capture saved however the program ends, short of a crash or SIGKILL."""

from __future__ import annotations

import atexit
import contextlib
import os
import signal
import threading
from typing import Any, Callable, Iterator

from .loops import Rank
from .patches import Patch, Switch, around

ENDING_SIGNALS = (signal.SIGTERM, signal.SIGHUP)


@contextlib.contextmanager
def interrupts_held() -> Iterator[None]:
    """Has Ctrl-C take effect after the block, so that it cannot leave a profile half saved."""
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    held: list[Any] = []
    signal.signal(signal.SIGINT, lambda *arguments: held.append(arguments))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if held:
            handler(*held[0])


class Endings(Switch):
    def __init__(self, finish: Callable[[], None], is_saving_here: Callable[[], bool]) -> None:
        super().__init__(Rank.NONE)
        self.finish = finish
        self.is_saving_here = is_saving_here
        self.exit = Patch(os, "_exit", around(lambda *_, **__: finish(), None, lambda _: None), Rank.NONE)

    def turn(self, on: bool) -> None:
        """Signals that the program handles or ignores are left to it."""
        self.exit.turn(on)
        if on:
            # The last to register runs first, so this is before the frameworks shut down.
            atexit.unregister(self.finish)
            atexit.register(self.finish)
        if threading.current_thread() is not threading.main_thread():
            return
        for number in ENDING_SIGNALS:
            if signal.getsignal(number) == (signal.SIG_DFL if on else self.on_signal):
                signal.signal(number, self.on_signal if on else signal.SIG_DFL)

    def on_signal(self, number: int, _frame: Any) -> None:
        # A handler of the program's may pass the signal on to the one that it replaced.
        if signal.getsignal(number) != self.on_signal:
            return
        signal.signal(number, signal.SIG_DFL)
        if self.is_saving_here():
            threading.Thread(target=self.finish_and_die, args=(number,)).start()
        else:
            self.finish_and_die(number)

    def finish_and_die(self, number: int) -> None:
        try:
            self.finish()
        finally:
            os.kill(os.getpid(), number)
