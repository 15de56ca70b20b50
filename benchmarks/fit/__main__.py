"""Fits the CPU's prices in the automatic scheduler's cost model to timed random pipelines.

Pipelines that the file of samples already has are not timed again, so delete it when the model counts differently or
the kernels change. Every third pipeline is held out of the fit, and judges it.
"""

from __future__ import annotations

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import mean

from ..tables import print_markdown
from .fitting import fit
from .prices import COMPILE_TIME, PRICES, UNIT, read_prices, write_prices
from .samples import Sample, append_samples, by_pipeline, read_samples
from .sampling import timed_samples
from .scores import scores

Prices = Mapping[str, float]


def is_held_out(sample: Sample) -> bool:
    return sample.pipeline % 3 == 2


def _print_prices(samples: Sequence[Sample], before: Prices, after: Prices) -> None:
    def share(name: str) -> float:
        return mean(sample.cycles({name: after[name]}) / sample.cycles(after) for sample in samples)

    rows = [[name, f"{before[name]:g}", f"{after[name]:g}", f"{share(name):.1%}"] for name in before]
    print_markdown(["Price", "Before", "After", "Mean share of a run"], rows)


def _print_scores(parts: Mapping[str, Sequence[Sample]], before: Prices, after: Prices) -> None:
    titles = ["Pipelines", "Prices", "Spearman, all samples", "Within a pipeline", "Regret, mean", "Worst"]
    rows = [
        [f"{len(by_pipeline(part))} {title} ({len(part)} samples)", when, *map("{:.2f}".format, scores(part, prices))]
        for title, part in parts.items()
        for when, prices in (("before", before), ("after", after))
    ]
    print_markdown(titles, rows)
    print("Regret is the time of the candidate that the prices favour, over that of the fastest.")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.fit", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--pipelines", type=int, default=120, metavar="N", help="to have timed; 0 times none")
    parser.add_argument("--candidates", type=int, default=4, metavar="N", help="schedules of each pipeline")
    parser.add_argument("--samples", type=Path, default=Path("build/fit-samples.jsonl"), metavar="FILE")
    parser.add_argument("--prices", type=Path, default=PRICES, metavar="FILE", help="to start from, and to write")
    parser.add_argument("--write", action="store_true", help="keep the fitted prices")
    options = parser.parse_args(arguments)

    before, samples = read_prices(options.prices), read_samples(options.samples)
    if unknown := {name for sample in samples for name in sample.counts} - {*before, COMPILE_TIME}:
        parser.error(f"{options.samples} is from another model: there is no price for {', '.join(sorted(unknown))}")
    if untimed := sorted(set(range(options.pipelines)) - {sample.pipeline for sample in samples}):
        options.samples.parent.mkdir(parents=True, exist_ok=True)
        for found in timed_samples(untimed, options.candidates):
            append_samples(options.samples, found)
            samples += found

    held_out = [sample for sample in samples if is_held_out(sample)]
    fitted = [sample for sample in samples if not is_held_out(sample)]
    if not held_out or not fitted:
        parser.error(f"{options.samples} has too few pipelines to fit some and hold others out")
    after = fit(fitted, before, UNIT)
    _print_prices(samples, before, after)
    _print_scores({"held out": held_out, "fitted": fitted}, before, after)
    if options.write:
        write_prices(options.prices, after)


if __name__ == "__main__":
    main()
