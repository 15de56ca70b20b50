"""Runs a pipeline's script, in a worker."""

from __future__ import annotations

import runpy
import sys

from ...frontend.execution.realization import Realizable
from ...ir.errors import HalideError
from ...workers import tell
from .dependencies import watched
from .inputs import Input


def pipeline_of(given: Input) -> Realizable:
    """What the script uses is told to the parent as it comes, since the script may crash or hang."""
    assert given.script is not None
    with watched(given.script, tell):
        sys.argv = [str(given.script)]
        sys.path.insert(0, str(given.script.parent))
        found = runpy.run_path(str(given.script)).get(given.text)
        func = found if isinstance(found, Realizable) or not callable(found) else found()
    if not isinstance(func, Realizable):
        raise HalideError(f"{given.source} is not a Func or a Pipeline, nor a function that returns one")
    return func
