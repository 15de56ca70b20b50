"""Rows of plain values as text, HTML and CSV. A user's text stays text in each."""

from __future__ import annotations

import csv
import io
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

Rows = Sequence[Mapping[str, Any]]


def as_text(rows: Rows) -> str:
    columns = []
    for name in rows[0]:
        cells = [name, *(_shown(row[name]) for row in rows)]
        align = str.rjust if _is_numeric(rows, name) else str.ljust
        columns.append([align(cell, max(map(len, cells))) for cell in cells])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))


def as_html(rows: Rows) -> str:
    styles = {name: f' style="text-align:{"right" if _is_numeric(rows, name) else "left"}"' for name in rows[0]}
    head = "".join(f"<th{style}>{escape(name)}</th>" for name, style in styles.items())
    body = ("".join(f"<td{style}>{escape(_shown(row[name]))}</td>" for name, style in styles.items()) for row in rows)
    return f"<table><thead><tr>{head}</tr></thead><tbody>\n<tr>" + "</tr>\n<tr>".join(body) + "</tr></tbody></table>"


def as_csv(rows: Rows) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(rows[0])
    writer.writerows(map(_inert, row.values()) for row in rows)
    return text.getvalue()


def _inert(value: Any) -> Any:
    """A spreadsheet runs a cell that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value


def _is_numeric(rows: Rows, name: str) -> bool:
    return not any(isinstance(row[name], str) for row in rows)


def _shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.2f}".removesuffix(".00") if value < 1e15 else f"{value:.3g}"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else f"{value:,}" if isinstance(value, int) else str(value)
