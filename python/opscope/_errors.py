"""One exception for each of the library's statuses."""


class Error(Exception):
    """The base of every error that opscope raises."""


class UsageError(Error, ValueError):
    """The request is wrong, such as an unknown option or bad SQL."""


class ClosedError(UsageError):
    """The source was closed, or its profile has not ended yet."""


class FileError(Error, OSError):
    """A file could not be found, read or written."""


class CorruptError(Error):
    """The format is known, and the content is too damaged to show anything."""


class UnsupportedError(Error):
    """The format is unknown, or the input is past a limit."""


class OutOfMemoryError(Error, MemoryError):
    """The library ran out of memory."""


class ReportWarning(UserWarning):
    """What the command prints as a warning, such as that a file was cut short."""
