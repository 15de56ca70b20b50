"""An experiment's rows, and the tables and the page that are made of them."""

from __future__ import annotations

from base64 import b64encode
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property
from html import escape
from pathlib import Path
from statistics import median, median_low
from typing import Any

from .. import tables
from ..files import require_separate, write_text
from .config import Config
from .dependencies import files_among
from .plots import PLOTS, Plot, plots_of
from .trials import Row

JOURNAL = "results.jsonl"
_COLUMNS = (
    *("source", "number", "input", "variant", "seed", "status", "stop", "is_at_goal", "verdict", "iterations"),
    *("nodes", "classes", "seconds", "input_cost", "tree_cost", "dag_cost", "gap", "extractor_seconds", "term"),
    *("error", "key"),
)
_ON_PAGE = ("input", "variant", "stop", "iterations", "nodes", "seconds", "input_cost", "dag_cost", "term")
_MOST_ROWS, _MOST_LETTERS = 1000, 160

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #0f172a; max-width: 72rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 2.2rem; font-size: 1.2rem } p { color: #475569 } img { max-width: 100% }
.wide { overflow-x: auto } table { border-collapse: collapse; font-variant-numeric: tabular-nums; font-size: 14px;
  margin-bottom: 1.2rem }
th, td { padding: .25rem .7rem; border-bottom: 1px solid #e2e8f0; vertical-align: top } th { background: #f1f5f9 }
pre { background: #f1f5f9; padding: 1rem; overflow-x: auto } summary { cursor: pointer }
"""


def require_room(config: Config, folder: Path, used: Iterable[Path] = ()) -> None:
    """Refuse a folder in which a file of results would replace an input, or one of the files in `used`."""
    names = (JOURNAL, "results.csv", "summary.csv", "report.html", *(f"{name}.svg" for name in PLOTS))
    require_separate({str(folder / name): folder / name for name in names}, [*config.files, *used])


class Results:
    """`rows` has a row for each trial of the config, in its order. `folder` holds what was written."""

    def __init__(self, config: Config, rows: list[Row], folder: Path) -> None:
        self._config, self.rows, self.folder = config, rows, folder
        self._by_variant: dict[str, list[Row]] = defaultdict(list)
        for row in rows:
            self._by_variant[row["variant"]].append(row)

    @cached_property
    def summary(self) -> list[dict[str, Any]]:
        """A row for each variant. Costs are summed over the inputs that every variant finished, so they compare."""
        is_common = [
            all(row["status"] == "ok" for row in rows) for rows in zip(*self._by_variant.values(), strict=True)
        ]
        summary = []
        for name, rows in self._by_variant.items():
            done = [row for row in rows if row["status"] == "ok"]
            common = [row for row, counts in zip(rows, is_common, strict=True) if counts]
            stops = Counter(row.get("stop", row["status"]) for row in rows)
            summary.append({
                "variant": name,
                "trials": len(rows),
                "solved": sum(row["is_at_goal"] for row in done),
                "failed": len(rows) - len(done),
                **{cost: sum(row[cost] or 0 for row in common) for cost in ("input_cost", "tree_cost", "dag_cost")},
                "median_nodes": median_low(row["nodes"] for row in done) if done else None,
                "median_ms": round(median(row["seconds"] for row in done) * 1000) if done else None,
                "extractor_ms": round(sum(row["extractor_seconds"] for row in done) * 1000),
                "stops": ", ".join(f"{count} {stop}" for stop, count in stops.most_common()),
            })  # fmt: skip
        return summary

    def write(self) -> None:
        scripts = (each.script for each in self._config.inputs for _ in self._config.variants)
        pairs = zip(scripts, self.rows, strict=True)
        used = {path for script, row in pairs if script for path in files_among(row.get("depends_on", ()), script)}
        require_room(self._config, self.folder, used)
        # The byte-order mark tells a spreadsheet that this is UTF-8.
        write_text(self.folder / "results.csv", tables.as_csv(list(map(_flat, self.rows))), "utf-8-sig")
        write_text(self.folder / "summary.csv", tables.as_csv(self.summary), "utf-8-sig")
        for plot in self._plots:
            write_text(self.folder / f"{plot.name}.svg", plot.svg)
        write_text(self.folder / "report.html", page(self._config.title, self._repr_html_()))

    @cached_property
    def _plots(self) -> list[Plot]:
        return plots_of({name: [r for r in rows if r["status"] == "ok"] for name, rows in self._by_variant.items()})

    def __str__(self) -> str:
        return tables.as_text(self.summary)

    def _repr_html_(self) -> str:
        config = self._config
        releases = {", ".join(f"{name} {number}" for name, number in row["versions"].items()) for row in self.rows}
        failed = [{k: row[k] for k in ("input", "variant", "status", "error")} for row in self.rows if row["error"]]
        flat = [{name: row[name] for name in _ON_PAGE} for row in map(_flat, self.rows[:_MOST_ROWS])]
        parts = [
            f"<h1>{escape(config.title)}</h1>",
            f"<p>{len(config.inputs):,} inputs under {len(config.variants):,} variants. Costs are summed over "
            f"the inputs that every variant finished.<br>{escape('; '.join(sorted(releases)))}</p>",
            _table(self.summary),
            *(["<h2>Failures</h2>", _table(failed[:_MOST_ROWS])] if failed else []),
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


def _flat(row: Row) -> dict[str, Any]:
    flat = {name: row.get(name) for name in _COLUMNS}
    return flat | {"iterations": row["iterations"][-1]["number"] if "iterations" in row else None}


def _table(rows: tables.Rows) -> str:
    def brief(value: Any) -> Any:
        return value[:_MOST_LETTERS] + "\u2026" if isinstance(value, str) and len(value) > _MOST_LETTERS else value

    shown = [{name.replace("_", " "): brief(value) for name, value in row.items()} for row in rows]
    return f'<div class="wide">{tables.as_html(shown)}</div>'
