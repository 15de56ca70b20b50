"""The trials of a pipeline that is timed. They share one process, and nothing else of the experiment runs meanwhile."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from itertools import accumulate
from statistics import median, quantiles

from ...ir.errors import HalideError
from ...workers import OutOfMemory, Overtime, Worker
from .bench import CONTROL, Begun, Compiled, Timings, measure
from .config import Config
from .dependencies import Used
from .trials import Row, Trial, require_same_rules

_LEAST_NOISE = 0.02  # where code and data happen to lie moves a time by so much, however steady the clock is
_DOUBT = 0.05


def timed_rows(trials: Sequence[Trial], config: Config) -> Iterator[Row]:
    """Of some trials of one input. The config's first variant is timed again beside them, as their yardstick."""
    wanted = {config.variants.index(trial.variant): trial for trial in trials}
    used: Used = {}
    outcomes: dict[int, Compiled] = {}
    times: dict[int, list[float]] | None = None
    while times is None:  # each failure of the process settles one variant, or all
        standing = [n for n in sorted({0, *wanted}) if n not in outcomes or outcomes[n].status == "ok"]
        times = _attempt(trials[0], config, standing, outcomes, used) if standing else {}
    kernels = {number: outcomes[number].measured["kernel"] for number in times.keys() - {CONTROL}}
    twins = [CONTROL, *(n for n in kernels if n and kernels[n] == kernels.get(0))] if 0 in times else []
    noise = max([_LEAST_NOISE, *(_distance(median(_ratios(times[n], times[0]))) for n in twins)])
    for number, trial in wanted.items():
        require_same_rules(trial.variant)
        _, status, error, measured = outcomes[number]
        if number in times:
            measured = measured | _summed_up(times[number])
        if number in times and 0 in times:
            measured |= _compared(_ratios(times[number], times[0]), noise, kernels[number] == kernels[0])
        yield trial.row(status, error, measured, used)


def _attempt(
    trial: Trial, config: Config, numbers: Sequence[int], outcomes: dict[int, Compiled], used: Used
) -> dict[int, list[float]] | None:
    variants, current, times = {n: config.variants[n].keywords for n in numbers}, None, None
    worker = Worker()
    worker.megabytes = max(config.variants[n].settings.max_megabytes for n in numbers)
    worker.deadline = time.monotonic() + config.timeout
    try:
        with closing(worker.stream(measure, trial.input, variants, config.rounds)) as stream:  # type: ignore[type-var]
            for news in stream:
                if isinstance(news, Begun):
                    current, worker.deadline = news.variant, time.monotonic() + config.timeout
                elif isinstance(news, Compiled):
                    outcomes[news.variant] = news
                elif isinstance(news, Timings):
                    times = news.seconds
                else:
                    used |= news
    except (Overtime, OutOfMemory, HalideError) as error:
        for number in numbers if current is None else [current]:
            outcomes[number] = Compiled(number, *trial.failure(error, worker), {})
    finally:
        worker.stop()
    return times


def _ratios(times: Sequence[float], yardstick: Sequence[float]) -> list[float]:
    """Round by round, so that a slow spell of the machine cancels."""
    return sorted(own / other for own, other in zip(times, yardstick, strict=True))


def _distance(ratio: float) -> float:
    return max(ratio, 1 / ratio) - 1


def _summed_up(times: Sequence[float]) -> Row:
    low, middle, high = quantiles(times, n=4)
    return {
        "kernel_seconds": round(middle, 9),
        "kernel_spread": round((high - low) / middle, 4),
        "timings": [round(each, 9) for each in times],
    }


def _compared(ratios: Sequence[float], noise: float, is_identical: bool) -> Mapping[str, float | str]:
    """The interval is the sign test's for the median, which assumes nothing of how the times are spread."""
    count = len(ratios)
    tails = accumulate(math.comb(count, rank) / 2**count for rank in range(count))
    beyond = max(0, sum(2 * tail <= _DOUBT for tail in tails) - 1)
    low, middle, high = ratios[beyond], median(ratios), ratios[-1 - beyond]
    is_clear = not low <= 1 <= high and _distance(middle) > noise
    change = "identical" if is_identical else "within noise" if not is_clear else "slower" if middle > 1 else "faster"
    figures = {"ratio": middle, "ratio_low": low, "ratio_high": high, "noise": noise}
    return {**{name: round(value, 4) for name, value in figures.items()}, "change": change}
