"""Keras. Version 2 marks its own steps; version 3 tells only its callbacks of them."""

from __future__ import annotations

import sys
from typing import Any

from .for_tensorflow import watch_eager_calls
from .loops import Loop, Marking, Rank, rank_of_marker
from .recorder import Recorder


def watch_batches(recorder: Recorder, callback_list: type, mode: str, backend: str) -> None:
    rank = rank_of_marker(mode)

    def find_loop(*_: Any, **__: Any) -> Loop | None:
        profiler = recorder.profilers.get(backend)
        if profiler is None:
            return None
        return recorder.loop((backend, "keras", mode), mode, rank, profiler, Marking.AROUND_CALLS)

    def begin(*_: Any, **__: Any) -> None:
        loop = find_loop()
        if loop:
            recorder.begin(loop)

    recorder.watch(callback_list, f"on_{mode}_batch_begin", rank, begin)
    recorder.watch(callback_list, f"on_{mode}_batch_end", rank, find_loop, recorder.end_call)


def attach(recorder: Recorder, keras: Any) -> None:
    backend = keras.backend.backend()
    if backend == "tensorflow" and backend in recorder.profilers:
        watch_eager_calls(recorder, sys.modules[backend], keras.Model, "__call__", "model", Rank.EAGER)
    if hasattr(keras, "ops"):
        for mode in ("train", "test", "predict"):
            watch_batches(recorder, keras.callbacks.CallbackList, mode, backend)
