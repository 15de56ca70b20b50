"""What a trial is given, and the files that list such inputs: ours, Caviar's and extraction-gym's."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ...ir.errors import HalideError
from ...ir.parser import parse_expr
from ..files import numbered_queries, read_text
from ..saturation.jobs import Query, read_query

# What may be expected of a condition. Any other answer is a term that the input should be shown to equal.
VERDICTS = {"true": True, "false": False, "depends": None}
TABLES = (".csv", ".tsv")

_EXPECTATION = re.compile(r"(.*?)(?:#|//|;)\s*expect:(.*)")
_EXPRESSION_COLUMNS = ("expression", "startexpression")
_ANSWER_COLUMNS = ("expect", "expected", "truth")
_HALIDE_COLUMNS = ("halideresult",)
_HEADER_LINES = 20  # a title and notes may come first
_ONE = re.compile(r"true|1([.,]0+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Input:
    source: str  # a file, a folder, a generator or a pipeline, as the config names it
    number: int  # its line, or its place among the others
    text: str
    query: Query | None = None  # of an expression
    expected: str | None = None
    error: str | None = None  # why a row of a table cannot be read
    graph: Path | None = None
    script: Path | None = None
    sizes: tuple[int, ...] | None = None  # of a pipeline that is run and timed
    schedule: str | None = None

    @property
    def is_timed(self) -> bool:
        return self.sizes is not None


class Listed(NamedTuple):
    number: int
    text: str
    expected: str | None = None


def expression_input(source: str, listed: Listed, assume: Iterable[str], *, may_fail: bool = False) -> Input:
    number, text, expected = listed
    try:
        if expected == "1" and parse_expr(read_query(text, assume, file=source, line=number).text).type.is_bool:
            expected = "true"  # Caviar has no truth values
        goal = None if expected in VERDICTS else expected
        query = read_query(text, assume, goal, file=source, line=number, is_condition=expected in VERDICTS)
    except HalideError as error:
        if not may_fail:
            raise
        return Input(source, number, text.strip(), error=str(error))
    return Input(source, number, text.strip(), query, expected)


def lines_of(path: Path) -> list[Listed]:
    """A line may end in a comment that gives its answer, as in `# expect: true`."""
    return [
        Listed(number, found[1], found[2].strip()) if (found := _EXPECTATION.fullmatch(line)) else Listed(number, line)
        for number, line in numbered_queries(path)
    ]


def rows_of(path: Path) -> Iterator[Listed]:
    """Under a header, the column of expressions. With none, as in Caviar's infix files, `expression;result;time`."""
    lines = io.StringIO(read_text(path)).readlines()
    above, delimiter, header = _header(lines)

    def column(names: Iterable[str]) -> int | None:
        return next((header.index(name) for name in names if name in header), None)

    expression, answer, halide = column(_EXPRESSION_COLUMNS), column(_ANSWER_COLUMNS), column(_HALIDE_COLUMNS)
    reader = csv.reader(lines[above:], delimiter=delimiter)
    try:
        for row in reader:
            cells = dict[int | None, str](enumerate(map(str.strip, row)))
            # Halide's 0 says only that it found no proof.
            stated = cells.get(answer) or "1" * bool(_ONE.fullmatch(cells.get(halide, "")))
            if cells.get(expression):
                expected = stated.lower() if stated.lower() in VERDICTS else stated
                yield Listed(above + reader.line_num, cells[expression], expected or None)
    except csv.Error as error:
        raise HalideError(f"{path}:{above + reader.line_num}: {error}") from None


def _header(lines: Sequence[str]) -> tuple[int, str, list[str]]:
    """The number of the line that names a column of expressions, its delimiter, and its names without spaces."""
    for number, line in enumerate(lines[:_HEADER_LINES], 1):
        for delimiter in ",;\t":
            names = [re.sub(r'[\s"_]', "", name).lower() for name in line.split(delimiter)]
            if not set(names).isdisjoint(_EXPRESSION_COLUMNS):
                return number, delimiter, names
    return 0, ";", ["expression", "halideresult"]


def graph_inputs(source: str, path: Path) -> list[Input]:
    """Each JSON file below a folder, or one file. They are read by their trials, since they may be very large."""
    files = [path] if path.is_file() else sorted(each for each in path.rglob("*.json") if each.is_file())
    if not files:
        raise HalideError(f"{path} is neither a file nor a folder with .json files in it")
    folder = path.parent if path.is_file() else path
    return [Input(source, n, each.relative_to(folder).as_posix(), graph=each) for n, each in enumerate(files, 1)]
