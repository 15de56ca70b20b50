"""The error that users' mistakes raise."""


class HalideError(RuntimeError):
    """A mistake in a program, schedule, rule or argument. The message names the cause and the place."""
