"""Runs a lesson or a file of tests as its own `__main__`, and watches each call of a test function.

A check of Halide's wording that fails is noted and passed over, so that the checks after it still run.
"""

from __future__ import annotations

import ast
import functools
import importlib.util
import inspect
import sys
from collections.abc import Callable, Collection
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

import rewrite_halide
import rewrite_halide.imageio

from .outcomes import NotBuilt, Outcome, Report, Verdict, outcome_of

_NOTE, _WATCH = "__note_wording__", "__watch__"


def change_import() -> None:
    sys.modules.update({"halide": rewrite_halide, "halide.imageio": rewrite_halide.imageio})


def parsed(script: Path) -> ast.Module:
    return ast.parse(script.read_bytes(), str(script))


def functions_to_watch(tree: ast.Module) -> list[ast.FunctionDef]:
    return [node for node in tree.body if isinstance(node, ast.FunctionDef) and node.name.startswith("test")]


def _reads_text(test: ast.expr) -> bool:
    return any(isinstance(node, ast.Call) and ast.unparse(node.func) in ("str", "repr") for node in ast.walk(test))


def _expects_warning(function: ast.FunctionDef) -> bool:
    texts = (node.value for node in ast.walk(function) if isinstance(node, ast.Constant))
    return any(isinstance(text, str) and text.startswith("Warning: ") for text in texts)


class _NoteWording(ast.NodeTransformer):
    """The checks of wording are those of a `str` or a `repr`, and those of the warnings that Halide prints."""

    is_about_warning = False

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        outer, self.is_about_warning = self.is_about_warning, _expects_warning(node)
        self.generic_visit(node)
        self.is_about_warning = outer
        return node

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        if not (self.is_about_warning or _reads_text(node.test)):
            return node
        return ast.copy_location(ast.If(node.test, [ast.Pass()], self._note()), node)

    def visit_If(self, node: ast.If) -> ast.AST:
        if _reads_text(node.test) and ast.unparse(node.body[0]).startswith("raise AssertionError"):
            node.body = self._note()
        return self.generic_visit(node)

    @staticmethod
    def _note() -> list[ast.stmt]:
        return [ast.Expr(ast.Call(ast.Name(_NOTE, ast.Load()), [], []))]


class _Unbuilt(ModuleType):
    """Stands for a missing module, so that the functions which do not call into it can run."""

    def __getattr__(self, name: str) -> Callable[..., NoReturn]:
        if name.startswith("__"):
            raise AttributeError(name)
        return self._refuse

    def _refuse(self, *args: Any, **keywords: Any) -> NoReturn:
        raise NotBuilt(self.__name__)


def _missing_modules(tree: ast.Module) -> list[str]:
    names = [alias.name for node in tree.body if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module or "" for node in tree.body if isinstance(node, ast.ImportFrom)]
    return [name for name in names if name not in sys.modules and importlib.util.find_spec(name) is None]


def run_script(script: Path, names: Collection[str], report: Report) -> None:
    """Report on the test functions among `names`, or on the whole script if it has none."""
    change_import()
    sys.path.append(str(script.parent.parent / "generators"))
    tree = parsed(script)
    unbuilt = _missing_modules(tree)
    sys.modules.update({name: _Unbuilt(name) for name in unbuilt})
    uncalled: dict[str, Callable[..., None]] = {}
    running: list[str] = []

    def attempt(name: str, action: Callable[[], object]) -> None:
        running.append(name)
        try:
            action()
            report(Outcome(name, Verdict.PASSES))
        except (Exception, NotBuilt, SystemExit) as error:
            is_success = isinstance(error, SystemExit) and not error.code
            report(Outcome(name, Verdict.PASSES) if is_success else outcome_of(name, error, script, unbuilt))
        running.pop()

    def watch(function: Callable[..., None]) -> Callable[..., None]:
        name = f"{script.stem}::{function.__name__}"

        @functools.wraps(function)
        def watched(*args: Any, **keywords: Any) -> None:
            uncalled.pop(name, None)
            if name in names:
                attempt(name, lambda: function(*args, **keywords))

        uncalled[name] = watched
        return watched

    def note_wording() -> None:
        frames = [frame for frame in inspect.stack(0) if frame.filename == str(script)]
        frame = next((frame for frame in frames if frame.function.startswith("test")), frames[0])
        report(Outcome(running[-1], Verdict.WORDING, f"line {frame.lineno}"))

    for function in functions_to_watch(tree):
        function.decorator_list.append(ast.Name(_WATCH, ast.Load()))
    code = compile(ast.fix_missing_locations(_NoteWording().visit(tree)), str(script), "exec")
    scope = {"__name__": "__main__", "__file__": str(script), _WATCH: watch, _NOTE: note_wording}
    attempt(script.stem, lambda: exec(code, scope))
    for function in list(uncalled.values()):
        function()
