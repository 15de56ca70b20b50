"""Runs an experiment's trials, on local processes or on a Dask cluster."""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from itertools import groupby
from pathlib import Path

from ...ir.errors import HalideError
from ...setting_checks import checked, whole
from ...workers import Crew
from ..files import PathLike
from .config import Config, read_config
from .journal import Journal
from .results import JOURNAL, Results, require_room
from .timing import timed_rows
from .trials import Row, Trial, current_rows, run_trial, trial_key, trials_of

_CONNECT_SECONDS = 15


def run_experiment(
    config: PathLike,
    *,
    output: PathLike | None = None,
    workers: int | None = None,
    dask: str | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> Results:
    """Do the trials that `output` has no current row for, then write its tables, plots and report.

    `output` is by default NAME-results in the current folder. `dask` is a scheduler's address. `progress` is told
    how many trials are done, and how many there are.
    """
    count = None if workers is None else checked("workers", workers, {"workers": whole(1, 1024)})
    study = read_config(config)
    trials, tell = trials_of(study), progress or (lambda *_: None)
    folder = Path(f"{study.path.stem}-results" if output is None else output)
    require_room(study, folder)
    with closing(Journal(folder / JOURNAL)) as journal:
        done = current_rows(trials, journal.rows)
        missing = [trial for trial in trials if trial.key not in done]
        tell(len(done), len(trials))
        with closing(_rows(missing, study, count, dask)) as rows:
            for row in rows:
                journal.append(row)
                done[trial_key(row)] = row
                tell(len(done), len(trials))
        # An input may have moved in its file since its row was written.
        results = Results(study, [done[t.key] | {"number": t.input.number} for t in trials], folder)
        results.write()
    return results


def _rows(trials: Sequence[Trial], study: Config, count: int | None, dask: str | None) -> Generator[Row, None, None]:
    """Timed trials come last, on this machine, when the workers of the others have ended."""
    if others := [trial for trial in trials if not trial.input.is_timed]:
        yield from _on_cluster(others, dask) if dask else _locally(others, count)
    for _, group in groupby((trial for trial in trials if trial.input.is_timed), lambda trial: id(trial.input)):
        yield from timed_rows(list(group), study)


def _locally(trials: Sequence[Trial], count: int | None) -> Generator[Row, None, None]:
    with closing(Crew(count)) as crew:
        for _, row in crew.share(run_trial, trials):
            yield row


def _on_cluster(trials: Sequence[Trial], address: str) -> Generator[Row, None, None]:
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError:
        raise HalideError("a Dask cluster needs the dask extra: pip install 'rewrite-halide[dask]'") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise HalideError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        futures = {client.submit(run_trial, trial, pure=False): trial for trial in trials}
        for future in as_completed(futures, loop=client.loop):
            try:
                yield future.result()
            except KilledWorker:
                yield futures[future].row("crash", "each Dask worker that ran it died")
            except HalideError:
                raise
            except Exception as error:  # the cluster is at fault, so the trial stays to be done
                raise HalideError(f"the cluster at {address} failed: {error!r}; run again to resume") from None
