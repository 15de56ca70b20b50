"""A derivation as HTML, with the part that each step changes marked."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape

from ..ir.nodes import TRUE, Expr
from ..ir.printer import to_infix
from .steps import Derivation, Step

_STYLE = """
.derivation { font: 15px/1.5 system-ui, sans-serif; color: #0f172a; background: #fff; max-width: 60rem;
  margin: 2rem auto; padding: 0 1rem; text-align: left; overflow-wrap: anywhere }
.derivation h1 { font-size: 1.15rem; font-weight: 400 } .derivation h2 { font-size: 1rem; margin: 1.8rem 0 .4rem }
.derivation p, .derivation .by { color: #475569 }
.derivation code { font-family: ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace; font-size: .95em }
.derivation ol { list-style: none; padding: 0; margin: 1.2rem 0 } .derivation ul { padding-left: 1.2rem; margin: 0 }
.derivation ol > li { display: grid; grid-template-columns: 1.6rem 1fr; padding: .5rem 0;
  border-top: 1px solid #e2e8f0 }
.derivation .sign { color: #94a3b8; font-family: monospace; font-size: 1.05rem }
.derivation .by { font-size: .9rem; grid-column: 2 } .derivation .by b { color: #0f172a }
.derivation mark { background: #fef08a; border-radius: 3px; padding: 1px 2px }
.derivation .check { font-size: .78rem; border-radius: .6rem; padding: .05rem .5rem; margin-left: .4rem;
  white-space: nowrap }
.derivation .verified { background: #dcfce7; color: #166534 }
.derivation .unknown { background: #fef3c7; color: #92400e }
.derivation .false { background: #fee2e2; color: #991b1b; white-space: normal; font-weight: 600 }
.derivation pre { background: #fee2e2; color: #7f1d1d; padding: .8rem 1rem; white-space: pre-wrap; border-radius: 4px }
"""


def as_html(derivation: Derivation, result: str, needed: Sequence[str], unsound: str = "") -> str:
    """A fragment, for a notebook or for `as_page`."""
    start = escape(to_infix(derivation.start))
    parts = [f"<h1><code>{start}</code><br>= <code><b>{escape(result)}</b></code></h1>"]
    if unsound:
        parts = [f"<h1><code>{start}</code></h1><pre>{escape(unsound)}</pre>"]
    if derivation.assumption is not TRUE:
        parts.append(f"<p>where <code>{escape(to_infix(derivation.assumption))}</code></p>")
    terms = [derivation.start, *(step.term for step in derivation.steps)]
    rows = [f"<li><span></span><code>{start}</code></li>", *map(_row, terms, derivation.steps)]
    parts += [f"<ol>{''.join(rows)}</ol>", f"<p>{derivation.verification.headline}</p>"]
    if needed:
        parts += ["<h2>What it needs</h2><ul>", *(f"<li><code>{escape(line)}</code></li>" for line in needed), "</ul>"]
    return f'<style>{_STYLE}</style><div class="derivation">{"".join(parts)}</div>'


def as_page(title: str, fragment: str) -> str:
    head = f'<meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>{escape(title)}</title>'
    return f'<!doctype html>\n<html lang="en"><head>{head}</head>\n<body>{fragment}</body></html>\n'


def _row(earlier: Expr, step: Step) -> str:
    by = escape(step.by)
    if step.application:
        name = escape(step.application.rule.name)
        by = f"<b>{name}</b>{by.removeprefix(name)}"
    check = f'<span class="check {step.judgement.status}">{escape(step.check)}</span>'
    term = f'<span class="sign">=</span><code>{_marked(earlier, step)}</code>'
    return f'<li>{term}<div class="by">by {by} {check}</div></li>'


def _marked(earlier: Expr, step: Step) -> str:
    """The new part, where its text covers the first place at which the two terms differ."""
    old, new, part = to_infix(earlier), to_infix(step.term), to_infix(step.after)
    first = next((at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))
    starts = [at for at in range(len(new)) if new.startswith(part, at)]
    if not starts:
        return escape(new)
    start = min(starts, key=lambda at: max(at - first, first - at - len(part), 0))
    return f"{escape(new[:start])}<mark>{escape(part)}</mark>{escape(new[start + len(part) :])}"
