"""Timed schedules with what the cost model counted in them, and their JSON-lines file."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple


class Sample(NamedTuple):
    pipeline: int  # the seed of a random one
    candidate: int
    counts: dict[str, float]  # by the name of a price
    seconds: float

    def cycles(self, prices: Mapping[str, float]) -> float:
        """What the model predicts."""
        return sum(price * self.counts.get(name, 0) for name, price in prices.items())


def read_samples(path: Path) -> list[Sample]:
    return [Sample(**json.loads(line)) for line in path.read_text().splitlines()] if path.exists() else []


def append_samples(path: Path, samples: Iterable[Sample]) -> None:
    with path.open("a") as file:
        file.write("".join(json.dumps(sample._asdict()) + "\n" for sample in samples))


def by_pipeline(samples: Sequence[Sample]) -> list[list[int]]:
    """The places of each pipeline's samples."""
    places = defaultdict(list)
    for place, sample in enumerate(samples):
        places[sample.pipeline].append(place)
    return list(places.values())
