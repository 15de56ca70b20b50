"""Reads an experiment's TOML file."""

from __future__ import annotations

import json
import math
import re
import tomllib
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path
from random import Random
from typing import Any

from ...ir.errors import HalideError
from ...rules.language import Rule
from ..files import PathLike, numbered_queries, read_text
from ..saturation.jobs import Query, added_rules, read_query
from ..settings import SETTINGS, Check, Settings, checked, one_of, positive, settings_of, text, texts, whole
from .generators import GENERATORS
from .migration import migrated

CONFIG_VERSION = 1
_MOST_TRIALS = 1_000_000


@dataclass(frozen=True)
class Input:
    source: str  # a file, a generator or a pipeline, as the config names it
    number: int  # its line, or its place among those generated
    text: str
    query: Query | None  # None for a pipeline, which each trial lowers under its own rules
    script: Path | None = None


@dataclass(frozen=True)
class Variant:
    name: str
    given: dict[str, Any]  # the settings as written
    settings: Settings
    added: tuple[Rule, ...]


@dataclass(frozen=True)
class Config:
    path: Path
    text: str
    title: str
    timeout: float
    inputs: list[Input]
    variants: list[Variant]
    files: list[Path]  # itself, and those that it names


def _table(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError("a table, under a heading in single brackets")
    return value


def _tables(value: Any) -> list[dict[str, Any]]:
    if not isinstance(value, list) or not all(isinstance(each, dict) for each in value):
        raise ValueError("tables, each under a heading in double brackets")
    return value


def _version(value: Any) -> int:
    if value != CONFIG_VERSION:
        raise ValueError(f"{CONFIG_VERSION}, the only version that this release reads")
    return CONFIG_VERSION


_TOP: dict[str, Check] = {
    "version": _version,
    "title": text,
    "seed": SETTINGS["seed"],
    "timeout": positive,
    "inputs": _tables,
    "settings": _table,
    "sweep": _table,
    "variants": _tables,
}
_SOURCES: dict[str, Check] = {"file": text, "expressions": texts, "generate": one_of(GENERATORS), "pipeline": text}
_INPUT = _SOURCES | {"count": whole(1, _MOST_TRIALS), "assume": texts}


def read_config(path: PathLike) -> Config:
    """Every input and rule file is read and checked, so that a mistake shows before the first trial."""
    return _Reader(Path(path)).config()


class _Reader:
    def __init__(self, path: Path) -> None:
        self.path, self.text = path, read_text(path)
        self.lines = self.text.split("\n")
        self.files = [path]

    def config(self) -> Config:
        top = self.checked(self.parsed(), _TOP)
        if not top.get("inputs"):
            raise HalideError(f"{self.path}: there are no inputs; add [[inputs]] with one of {', '.join(_SOURCES)}")
        seed = top.get("seed", 0)
        inputs = [each for index, table in enumerate(top["inputs"]) for each in self.inputs(table, index, seed)]
        trials = len(inputs) * len(top.get("variants") or [0]) * math.prod(map(len, self.axes(top).values()))
        if not 0 < trials <= _MOST_TRIALS:
            raise HalideError(f"{self.path}: this makes {trials:,} trials; expected 1 to {_MOST_TRIALS:,}")
        title, timeout = top.get("title", self.path.stem), top.get("timeout", 60.0)
        variants = self.variants(top, seed)
        files = dict.fromkeys([*self.files, *(Path(path) for each in variants for path in each.settings.rules)])
        return Config(self.path, self.text, title, timeout, inputs, variants, [path.absolute() for path in files])

    def parsed(self) -> dict[str, Any]:
        try:
            return tomllib.loads(self.text)
        except RecursionError:
            raise HalideError(f"{self.path}: this is nested too deep") from None
        except ValueError as error:
            place = re.search(r"at line (\d+), column (\d+)", str(error))
            line = self.lines[int(place[1]) - 1] if place else self.text.rstrip().rpartition("\n")[2]
            hint = _stray_in(line, int(place[2]) - 1 if place else len(line))
            raise HalideError(f"{self.path}: this is not TOML: {error}{hint}") from None

    @contextmanager
    def at(self, key: str, table: str = "", index: int | None = None) -> Iterator[None]:
        """Give an error the place of a key. tomllib keeps no lines, so look for it after its table's heading."""
        try:
            yield
        except HalideError as error:
            headings = [n for n, line in enumerate(self.lines) if re.match(rf"\s*\[+\s*{table}\s*\]", line)]
            first = headings[index or 0] if (index or 0) < len(headings) else 0
            pattern = re.compile(rf"[^#]*?(?<![\w-]){re.escape(key)}[\"']?\s*[=\].]")
            line = next((n for n in range(first, len(self.lines)) if key and pattern.match(self.lines[n])), first)
            where = f" in [{table}]," if index is None else f" in [[{table}]] number {index + 1},"
            raise HalideError(f"{self.path}:{line + 1}:{where * bool(table)} {error}") from None

    def checked(self, given: Mapping[str, Any], checks: Mapping[str, Check], *place: Any) -> dict[str, Any]:
        values = {}
        for key, value in given.items():
            with self.at(key, *place):
                if key not in checks and key in (other := SETTINGS if checks is _TOP else _TOP):
                    home = "above the first heading" if other is _TOP else "under [settings]"
                    raise HalideError(f"{key} belongs {home}")
                values[key] = checked(key, value, checks)
        return values

    def inputs(self, table: dict[str, Any], index: int, seed: int) -> list[Input]:
        given = self.checked(table, _INPUT, "inputs", index)
        kinds = [kind for kind in _SOURCES if kind in given]
        with self.at("".join(kinds[-1:]), "inputs", index):
            if len(kinds) != 1:
                raise HalideError(f"expected exactly one of {', '.join(_SOURCES)}")
            kind, value, count = kinds[0], given[kinds[0]], given.get("count")
            if kind == "pipeline":
                return [self.pipeline(value, given)]
            if kind == "file":
                self.files.append(self.path.parent / value)
                source, lines = value, numbered_queries(self.files[-1])
            elif kind == "generate":
                source, lines = value, list(enumerate(islice(GENERATORS[value](Random(seed)), count or 20), 1))
            else:
                source, lines = "expressions", list(enumerate(value, 1))
            return [
                Input(source, n, line.strip(), read_query(line, given.get("assume", ()), file=source, line=n))
                for n, line in lines[:count]
            ]

    def pipeline(self, value: str, given: Mapping[str, Any]) -> Input:
        script, _, name = value.rpartition(":")
        if not script or not name.isidentifier() or len(given) > 1:
            raise HalideError('expected pipeline = "script.py:name" alone, where name is a Func or returns one')
        path = (self.path.parent / script).absolute()
        read_text(path)
        self.files.append(path)
        return Input(value, 1, name, None, path)

    def axes(self, top: Mapping[str, Any]) -> dict[str, list[Any]]:
        axes: dict[str, list[Any]] = top.get("sweep", {})
        for key, values in axes.items():
            with self.at(key, "sweep"):
                if not isinstance(values, list) or not values:
                    raise HalideError(f"{key} must be a list of the values to try")
        return axes

    def variants(self, top: Mapping[str, Any], seed: int) -> list[Variant]:
        """Each of [[variants]] at each point of [sweep], on top of [settings]."""
        shared, axes = top.get("settings", {}), self.axes(top)
        self.examine(shared, {}, "settings")
        found: dict[str, Variant] = {}
        for index, table in enumerate(top.get("variants") or [{}]):
            own = {key: value for key, value in table.items() if key != "name"}
            self.checked(table, SETTINGS | {"name": text}, "variants", index)
            self.examine(own, shared, "variants", index)
            for key in own.keys() & axes.keys():
                with self.at(key, "variants", index):
                    raise HalideError(f"{key} is set, but it is also in [sweep]")
            for point in (dict(zip(axes, values, strict=True)) for values in product(*axes.values())):
                self.examine(point, shared | own, "sweep")
                name = ", ".join(filter(None, [table.get("name") or _label(own), _label(point)])) or "default"
                with self.at("", *(("variants", index) if table else ("sweep",))):
                    if name in found:
                        raise HalideError(f"two variants are called {name!r}")
                    given = {"seed": seed} | shared | own | point
                    settings = self.settings(given)
                    found[name] = Variant(name, given, settings, added_rules(settings))
        return list(found.values())

    def examine(self, own: Mapping[str, Any], others: Mapping[str, Any], *place: Any) -> None:
        """Blame a missing rule file, or a name that no rule has, on the key that gives it."""
        self.checked(own, SETTINGS, *place)
        files = {"rules": own.get("rules", others.get("rules")), "check_rules": False}
        for key in (key for key in ("rules", "without", "phases") if key in own):
            # A name may belong to a rule file that only another table adds.
            if key == "rules" or "rules" not in self.text:
                with self.at(key, *place):
                    added_rules(self.settings(files | {key: own[key]}))

    def settings(self, given: Mapping[str, Any]) -> Settings:
        files = [self.path.parent / path for path in texts(given.get("rules") or ())]
        return migrated(settings_of({**given, "rules": files}))


def _stray_in(line: str, column: int) -> str:
    """tomllib may stumble far from the character at fault, as at the end of a text with a typographic quote."""
    code = re.sub(r""""[^"]*"|'[^']*'|#.*""", "", line)
    strays = [char for char in line[column : column + 1] + code if not char.isascii()]
    signs = [char for char in strays if not char.isalnum()]
    return "".join(
        f"; the line has U+{ord(char):04X} {unicodedata.name(char, 'control character')}"
        for char in (signs or strays)[:1]
    )


def _label(settings: Mapping[str, Any]) -> str:
    def spelled(value: Any) -> str:
        if isinstance(value, list):
            return "+".join(map(spelled, value)) or "none"
        return (value or "none") if isinstance(value, str) else json.dumps(value)

    return ", ".join(f"{key}={spelled(value)}" for key, value in settings.items())
