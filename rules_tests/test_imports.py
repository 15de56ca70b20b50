"""Imports run one way. Those in functions and under TYPE_CHECKING count like any other."""

import ast
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import rewrite_halide


def names_imported(source, package):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)


def cycle_in(folder):
    parts = {path: path.relative_to(folder.parent).with_suffix("").parts for path in folder.rglob("*.py")}
    paths = {".".join(parts[path]).removesuffix(".__init__"): path for path in parts}
    graph = {module: set() for module in paths}
    for module, path in paths.items():
        for name in names_imported(path.read_text("utf-8"), ".".join(parts[path][:-1])):
            words = name.split(".")
            loaded = [each for n in range(len(words)) if (each := ".".join(words[: n + 1])) in paths]
            # The packages on the way are loaded too, but for those that hold the importer.
            graph[module] |= {*loaded[-1:], *(each for each in loaded if not f"{module}.".startswith(f"{each}."))}
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return sorted(set(error.args[1]))
    return None


def test_the_package_has_no_import_cycle():
    assert cycle_in(Path(rewrite_halide.__file__).parent) is None


def test_a_cycle_through_a_function_and_a_package_is_found(tmp_path):
    (tmp_path / "top" / "inner").mkdir(parents=True)
    files = {"a": "from .inner.b import x", "inner/b": "x = 1", "inner/__init__": "def f():\n    from .. import a"}
    for name, source in files.items():
        (tmp_path / "top" / f"{name}.py").write_text(source)
    assert cycle_in(tmp_path / "top") == ["top.a", "top.inner"]
