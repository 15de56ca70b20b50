"""Tables as the docs have them."""

from __future__ import annotations

from collections.abc import Sequence


def print_markdown(titles: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    lines = [titles, ["---"] * len(titles), *rows]
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    for line in lines:
        print("|", " | ".join(map(str.ljust, line, widths)), "|")
    print()
