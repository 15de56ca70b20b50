"""A lowered statement and its OpenCL C as one HTML page, which needs no script and no other file."""

from __future__ import annotations

import re
from collections.abc import Iterator
from html import escape

from ..ir.nodes import ForKind

_DEEPEST_FOLD = 200  # browsers nest at most 512 elements
_STYLE = """
:root { color-scheme: light dark; }
body { font: 15px system-ui, sans-serif; margin: 1.5em; }
section { font: 13px/1.5 ui-monospace, monospace; }
section div, summary { white-space: pre-wrap; overflow-wrap: anywhere; padding-left: 3em; text-indent: -2em; }
section div { min-height: 1.5em; }
summary { cursor: pointer; list-style: none; }
summary::before { content: "\\25B8"; display: inline-block; width: 1em; margin-left: -1em; text-indent: 0; }
details[open] > summary::before { content: "\\25BE"; }
details:not([open]) > summary::after { content: " \\2026"; }
summary:hover { background: #8882; }
details > :not(summary) { margin-left: 0.4em; border-left: 1px solid #8884; }
details > details { padding-left: 0.8em; }
details > div { padding-left: 3.8em; }
b { color: #3b7dd8; }
"""
_KEYWORD = re.compile(rf"(?:{'|'.join([*ForKind, 'produce', 'consume', 'allocate', 'let', 'if', '__kernel'])})(?= )")


def statement_page(title: str, statement: str, source: str) -> str:
    sections = {"statement": ("Statement", statement), "opencl": ("OpenCL C", source)}
    parts = [
        '<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">',
        f"<title>{escape(title)}</title>\n<style>{_STYLE}</style>\n<h1>{escape(title)}</h1>",
        "<nav>" + " · ".join(f'<a href="#{key}">{heading}</a>' for key, (heading, _) in sections.items()) + "</nav>",
    ]
    for key, (heading, text) in sections.items():
        parts += [f'<h2 id="{key}">{heading}</h2>\n<section>', *_folded(text), "</section>"]
    return "\n".join([*parts, "</html>\n"])


def _folded(text: str) -> Iterator[str]:
    """A line that ends in a brace folds what follows, up to the line that starts with its fellow."""
    depth = 0
    for line in map(str.strip, text.split("\n")):
        if line.startswith("}"):
            yield "</details>" * (depth <= _DEEPEST_FOLD)
            depth -= 1
        depth += (opens := line.endswith("{"))
        keyword = _KEYWORD.match(line)
        marked = f"<b>{keyword[0]}</b>{escape(line[keyword.end() :])}" if keyword else escape(line)
        yield (
            f"<details open><summary>{marked}</summary>" if opens and depth <= _DEEPEST_FOLD else f"<div>{marked}</div>"
        )
