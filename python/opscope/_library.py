"""The C API, as include/opscope/opscope.h declares it. ctypes releases the GIL for each call."""

from __future__ import annotations

import ctypes
import os
import weakref
from collections.abc import Callable, Iterator, Sequence
from ctypes import POINTER, byref, c_bool, c_char_p, c_int, c_size_t, c_void_p
from enum import IntEnum
from pathlib import Path
from typing import Any

from ._errors import CorruptError, FileError, OutOfMemoryError, UnsupportedError, UsageError

# By osc_status, from 1.
EXCEPTIONS = (UsageError, FileError, CorruptError, UnsupportedError, OutOfMemoryError)


class Form(IntEnum):
    TEXT = 0
    JSON = 1
    CSV = 2
    HTML = 3
    MARKDOWN = 4


class ErrorInfo(ctypes.Structure):
    _fields_ = (("code", c_int), ("text", ctypes.c_char * 1024))


class OptionInfo(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("value", c_char_p), ("help", c_char_p))


class ColumnInfo(ctypes.Structure):
    _fields_ = (("table", c_char_p), ("key", c_char_p), ("type", c_char_p))


class Style(ctypes.Structure):
    _fields_ = (
        ("form", c_int),
        ("width", c_int),
        ("colour", c_bool),
        ("interactive", c_bool),
        ("about_document", c_bool),
    )


OUT = POINTER(c_void_p)
ERROR = POINTER(ErrorInfo)
TEXTS = POINTER(c_char_p)
SHOULD_STOP = ctypes.CFUNCTYPE(c_bool, c_void_p)

# The result, and then the parameters.
SIGNATURES: dict[str, tuple[Any, ...]] = {
    "osc_version": (c_char_p,),
    "osc_guard_mapped_files": (None,),
    "osc_option_named": (POINTER(OptionInfo), c_char_p),
    "osc_options_new": (c_void_p,),
    "osc_options_free": (None, c_void_p),
    "osc_options_set": (c_int, c_void_p, c_char_p, c_char_p, ERROR),
    "osc_options_check": (c_int, c_void_p, c_char_p, ERROR),
    "osc_options_stop_when": (None, c_void_p, SHOULD_STOP, c_void_p),
    "osc_open_for": (c_int, c_char_p, TEXTS, c_size_t, c_void_p, OUT, ERROR),
    "osc_close": (None, c_void_p),
    "osc_source_file_at": (c_char_p, c_void_p, c_size_t),
    "osc_source_suits": (c_bool, c_void_p, c_char_p, c_void_p),
    "osc_run": (c_int, c_void_p, c_char_p, c_void_p, OUT, ERROR),
    "osc_report_free": (None, c_void_p),
    "osc_report_shows_problem": (c_bool, c_void_p),
    "osc_report_is_document": (c_bool, c_void_p),
    "osc_report_warning_at": (c_char_p, c_void_p, c_size_t),
    "osc_report_column_at": (c_bool, c_void_p, c_size_t, POINTER(ColumnInfo)),
    "osc_report_keep_rows": (c_int, c_void_p, ERROR),
    "osc_write": (c_int, c_void_p, POINTER(Style), c_void_p, ERROR),
    "osc_write_file": (c_int, c_void_p, c_void_p, POINTER(Style), c_char_p, ERROR),
    "osc_merger_new": (c_int, c_char_p, TEXTS, c_size_t, c_void_p, OUT, ERROR),
    "osc_merger_free": (None, c_void_p),
    "osc_merger_part_at": (c_char_p, c_void_p, c_size_t),
    "osc_merger_add": (c_int, c_void_p, c_char_p, c_size_t, ERROR),
    "osc_merger_ask": (c_int, c_void_p, c_void_p, ERROR),
    "osc_merger_finish": (c_int, c_void_p, OUT, ERROR),
    "osc_summarize": (c_int, c_char_p, c_char_p, c_void_p, c_void_p, ERROR),
    "osc_summarize_again": (c_int, c_char_p, c_char_p, c_void_p, c_char_p, c_size_t, c_void_p, ERROR),
    # The C library's, found through ours so that they are the very ones that it uses.
    "open_memstream": (c_void_p, OUT, POINTER(c_size_t)),
    "fclose": (c_int, c_void_p),
    "free": (None, c_void_p),
}


def find_library() -> Path:
    """It is beside the package after `pip install --target`, and otherwise under PREFIX/lib/python3.N/site-packages."""
    site = Path(__file__).absolute().parent.parent
    places = [prefix / "libexec" / "opscope" / "libopscope.so" for prefix in (site, site.parent.parent.parent)]
    for place in places:
        if place.exists():
            return place
    raise ImportError(f"opscope's library is at neither {places[0]} nor {places[1]}; install the package with pip")


def load_library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(find_library()))
    for name, (result, *parameters) in SIGNATURES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, parameters
    # Otherwise a checkpoint that training writes over while it is being read would kill the interpreter.
    library.osc_guard_mapped_files()
    return library


c = load_library()


class Handle:
    """Owns a pointer, and frees it once nothing refers to it. So no thread can free what another is using."""

    def __init__(self, pointer: int | None, free: Callable[[int], None], *borrows_from: Handle) -> None:
        if not pointer:
            raise OutOfMemoryError("out of memory")
        self._as_parameter_ = c_void_p(pointer)
        # The finalizer holds on to what is borrowed. It must not run at exit, when daemon threads may still be at work.
        finalizer: Any = weakref.finalize(self, lambda *_: free(pointer), *borrows_from)
        finalizer.atexit = False


def call(function: Callable[..., int], *arguments: object) -> None:
    """Calls a function that takes an osc_error last, and raises that if it fails."""
    error = ErrorInfo()
    status = function(*arguments, byref(error))
    if status:
        raise EXCEPTIONS[status - 1](error.text.decode(errors="replace"))


def create(function: Callable[..., int], *arguments: object, free: Callable[[int], None]) -> Handle:
    """Calls a function whose result comes just before its osc_error."""
    pointer = c_void_p()
    call(function, *arguments, byref(pointer))
    return Handle(pointer.value, free, *(argument for argument in arguments if isinstance(argument, Handle)))


def encode(text: str | os.PathLike[str]) -> bytes:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise UsageError(f"{text!r} holds a NUL character")
    return encoded


def encode_all(texts: Sequence[str]) -> ctypes.Array[c_char_p]:
    return (c_char_p * len(texts))(*map(encode, texts))


def texts_at(function: Callable[[Handle, int], bytes | None], handle: Handle) -> Iterator[bytes]:
    index = 0
    while (text := function(handle, index)) is not None:
        yield text
        index += 1


def copy_bytes(address: int | None, size: int) -> bytes:
    """Unlike ctypes.string_at, this is not limited to 2 GiB."""
    return (ctypes.c_char * size).from_address(address).raw if address else b""


def written_by(function: Callable[..., int], *arguments: object) -> bytes:
    """Calls a function that takes a stream just before its osc_error."""
    buffer, size = c_void_p(), c_size_t()
    stream = c.open_memstream(byref(buffer), byref(size))
    if not stream:
        raise OutOfMemoryError("out of memory")
    try:
        call(function, *arguments, stream)
        return copy_bytes(buffer.value, size.value)
    finally:
        c.fclose(stream)
        c.free(buffer)
