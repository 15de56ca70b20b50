"""The errors that reach users."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

# Any other exception may be the user's own, such as a timeout that their signal handler raises.
_BUGS = (ArithmeticError, AssertionError, AttributeError, LookupError, RecursionError, TypeError, ValueError)
_EGGLOG_ERRORS = ("EggSmolError", "PanicException")


class HalideError(RuntimeError):
    """A mistake in a program, schedule, rule or argument. The message names the cause and the place."""


class InternalError(HalideError):
    """A fault of this package, with the exception that showed it as its cause."""


@contextmanager
def reporting_bugs(task: str) -> Iterator[None]:
    """Turn the exceptions that only a fault of this package can raise into an InternalError."""
    try:
        yield
    except BaseException as error:  # egglog's panics are not Exceptions
        kind = type(error).__name__
        if isinstance(error, HalideError) or not (isinstance(error, _BUGS) or kind in _EGGLOG_ERRORS):
            raise
        raise InternalError(
            f"a fault in rewrite_halide, not in your program, stopped it from {task} ({kind}: {error}). "
            "Please report it"
        ) from error
