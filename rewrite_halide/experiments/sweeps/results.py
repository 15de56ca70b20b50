"""An experiment's rows, and the tables and the page that are made of them."""

from __future__ import annotations

import json
import textwrap
from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any

from .. import tables
from ..files import require_separate, write_text
from .config import Config
from .dependencies import files_among
from .plots import PLOTS, Plot, plots_of
from .summaries import Table, kernel_table, summary_of
from .trials import Row

JOURNAL = "results.jsonl"
_COLUMNS = (
    *("source", "number", "input", "variant", "seed", "status", "stop", "is_at_goal", "verdict", "iterations"),
    *("nodes", "classes", "seconds", "input_cost", "tree_cost", "dag_cost", "gap", "extractor_seconds", "term"),
    *("error", "key"),
)
# These come after `status`, in an experiment that has them.
_RARER_COLUMNS = (
    *("expected", "as_expected", "counterexample", "guilty", "matches_interpreter", "compile_seconds"),
    *("kernel_seconds", "kernel_spread", "ratio", "ratio_low", "ratio_high", "noise", "change", "kernel", "device"),
    "warning",
)
_ON_PAGE = (
    *("input", "variant", "expected", "stop", "iterations", "nodes", "seconds", "input_cost", "dag_cost", "term"),
    *("compile_seconds", "kernel_ms", "ratio", "ratio_low", "ratio_high", "change", "kernel"),
)
_KERNEL_KEY = (
    "Each time is over the first variant's. = is the same code. ~ is other code, whose time is within the noise or "
    "whose 95% interval holds 1. The noise is the largest difference between timings of the same code, and 2% at least."
)
_MOST_ROWS, _MOST_LETTERS = 1000, 160

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #0f172a; max-width: 80rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 2.2rem; font-size: 1.2rem } p { color: #475569 } img { max-width: 100% }
.wide { overflow-x: auto } .alarm { color: #991b1b; background: #fef2f2; padding: .6rem 1rem; font-weight: 600 }
 table { border-collapse: collapse; font-variant-numeric: tabular-nums; font-size: 14px;
  margin-bottom: 1.2rem }
th, td { padding: .25rem .7rem; border-bottom: 1px solid #e2e8f0; vertical-align: top; white-space: pre-line }
 th { background: #f1f5f9 }
pre { background: #f1f5f9; padding: 1rem; overflow-x: auto } summary { cursor: pointer }
"""


def require_room(config: Config, folder: Path, used: Iterable[Path] = ()) -> None:
    """Refuse a folder in which a file of results would replace an input, or one of the files in `used`."""
    names = (JOURNAL, "results.csv", "summary.csv", "kernels.csv", "report.html", *(f"{name}.svg" for name in PLOTS))
    require_separate({str(folder / name): folder / name for name in names}, [*config.files, *used])


class Results:
    """`rows` has a row for each trial of the config, in its order. `folder` holds what was written."""

    def __init__(self, config: Config, rows: list[Row], folder: Path) -> None:
        self._config, self.rows, self.folder = config, rows, folder
        self._by_variant: dict[str, list[Row]] = defaultdict(list)
        for row in rows:
            self._by_variant[row["variant"]].append(row)

    @cached_property
    def summary(self) -> Table:
        """A row for each variant."""
        return summary_of(self._by_variant)

    @cached_property
    def kernels(self) -> Table:
        """For each variant and timed pipeline, how its time compares with the first variant's."""
        return kernel_table(self._by_variant, [each.is_timed for each in self._config.inputs])

    @property
    def unsound(self) -> list[Row]:
        return [row for row in self.rows if row["status"] == "unsound"]

    def write(self) -> None:
        scripts = (each.script for each in self._config.inputs for _ in self._config.variants)
        pairs = zip(scripts, self.rows, strict=True)
        used = {path for script, row in pairs if script for path in files_among(row.get("depends_on", ()), script)}
        require_room(self._config, self.folder, used)
        # The byte-order mark tells a spreadsheet that this is UTF-8.
        write_text(self.folder / "results.csv", tables.as_csv(_flat(self.rows)), "utf-8-sig")
        write_text(self.folder / "summary.csv", tables.as_csv(self.summary), "utf-8-sig")
        if self.kernels:
            write_text(self.folder / "kernels.csv", tables.as_csv(self.kernels), "utf-8-sig")
        for plot in self._plots:
            write_text(self.folder / f"{plot.name}.svg", plot.svg)
        write_text(self.folder / "report.html", page(self._config.title, self._repr_html_()))

    @cached_property
    def _plots(self) -> list[Plot]:
        return plots_of(self._by_variant)

    @property
    def _warnings(self) -> list[str]:
        """Those of the compilations, such as that a limit was met."""
        return [f"warning: {r['input']} under {r['variant']}: {r['warning']}" for r in self.rows if "warning" in r]

    def __str__(self) -> str:
        kernels = [tables.as_text(self.kernels), textwrap.fill(_KERNEL_KEY, 120)] if self.kernels else []
        alarms = [f"unsound: {row['input']} under {row['variant']}: {row['error']}" for row in self.unsound[:10]]
        return "\n\n".join([tables.as_text(self.summary), *kernels, *self._warnings, *alarms])

    def _repr_html_(self) -> str:
        config = self._config
        releases = {", ".join(f"{name} {number}" for name, number in row["versions"].items()) for row in self.rows}
        failed = [{k: row[k] for k in ("input", "variant", "status", "error")} for row in self.rows if row["error"]]
        releases |= {row["device"] for row in self.rows if "device" in row}
        whole = [
            row | {"kernel_ms": (row.get("kernel_seconds") or 0) * 1000 or None}
            for row in _flat(self.rows[:_MOST_ROWS])
        ]
        shown = [name for name in _ON_PAGE if any(row.get(name) is not None for row in whole)]
        flat = [{name: row[name] for name in shown} for row in whole]
        alarm = f'<p class="alarm">Unsound: {len(self.unsound):,} of the trials gave a wrong answer. See Failures.</p>'
        parts = [
            f"<h1>{escape(config.title)}</h1>",
            f"<p>{len(config.inputs):,} inputs under {len(config.variants):,} variants. Costs are summed over "
            f"the inputs that every variant finished.<br>{escape('; '.join(sorted(releases)))}</p>",
            *[alarm] * bool(self.unsound),
            _table(self.summary),
            *([f"<h2>Kernel time</h2><p>{escape(_KERNEL_KEY)}</p>", _table(self.kernels)] if self.kernels else []),
            *(f"<p>{escape(warning)}</p>" for warning in self._warnings),
            *(["<h2>Failures</h2>", _table(failed[:_MOST_ROWS], 4 * _MOST_LETTERS)] if failed else []),
            *(
                f"<h2>{plot.title}</h2><p>{plot.caption}</p>"
                f'<img alt="{plot.title}" src="data:image/svg+xml;base64,{b64encode(plot.svg.encode()).decode()}">'
                for plot in self._plots
            ),
            f"<h2>Trials</h2><details><summary>{len(flat):,} of {len(self.rows):,}</summary>",
            f"{_table(flat)}</details>",
            f"<h2>{escape(config.path.name)}</h2><pre>{escape(config.text)}</pre>",
        ]
        return "\n".join(parts)


def page(title: str, body: str) -> str:
    head = f'<meta charset="utf-8"><meta name="viewport" content="width=device-width"><style>{_STYLE}</style>'
    head += f"<title>{escape(title)}</title>"
    return f'<!doctype html>\n<html lang="en"><head>{head}</head>\n<body>{body}</body></html>\n'


def _flat(rows: list[Row]) -> Table:
    def cell(row: Row, name: str) -> Any:
        if name == "iterations" and name in row:
            return row[name][-1]["number"]
        return json.dumps(row[name]) if isinstance(row.get(name), dict | list) else row.get(name)

    present, after = {name for row in rows for name in row}, _COLUMNS.index("status") + 1
    columns = [*_COLUMNS[:after], *(name for name in _RARER_COLUMNS if name in present), *_COLUMNS[after:]]
    return [{name: cell(row, name) for name in columns} for row in rows]


def _table(rows: tables.Rows, letters: int = _MOST_LETTERS) -> str:
    def brief(value: Any) -> Any:
        return value[:letters] + "\u2026" if isinstance(value, str) and len(value) > letters else value

    shown = [{name.replace("_", " "): brief(value) for name, value in row.items()} for row in rows]
    return f'<div class="wide">{tables.as_html(shown)}</div>'
