"""What goes to and comes from other tools: egraph-serialize JSON, egglog, egg, sympy, browsers and notebooks."""

import json
import re
from itertools import product
from xml.etree import ElementTree

import pytest
import sympy
from egglog import bindings
from typer.testing import CliRunner

from rewrite_halide import HalideError
from rewrite_halide.cli import app
from rewrite_halide.experiments import from_sympy, read_egraph, saturate, to_sympy
from rewrite_halide.interpreter import evaluate
from rewrite_halide.ir.parser import parse_expr
from rewrite_halide.ir.text.prefix import as_infix
from rewrite_halide.reasoning import prove
from rewrite_halide.rules.language.loader import parse_rules

SVG = "{http://www.w3.org/2000/svg}"

# A child is any node of its class, "cost" and "children" may be missing, and a subsumed node is not to be chosen.
THEIRS = {
    "nodes": {
        "pair": {"op": "<b>&", "children": ["left", "right-shared"], "eclass": "root"},
        "free": {"op": "free", "eclass": "root", "cost": 0, "subsumed": True},
        "loop": {"op": "id", "children": ["pair"], "eclass": "root", "cost": 0},
        "left": {"op": "l", "eclass": "L", "cost": 4},
        "left-shared": {"op": "f", "children": ["big"], "eclass": "L"},
        "right": {"op": "r", "eclass": "R", "cost": 4.0},
        "right-shared": {"op": "g", "children": ["big"], "eclass": "R"},
        "big": {"op": "big", "children": [], "eclass": "B", "cost": 5},
    },
    "root_eclasses": ["root"],
    "class_data": {"B": {"type": "Tensor"}},
}


def command(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


def in_egglog(program):
    graph = bindings.EGraph()
    # egglog's binding copies the whole text into each term that it parses, so it gets a command at a time.
    commands = [command for text in re.split(r"\n(?=\()", program) for command in graph.parse_program(text)]
    return graph, graph.run_program(*commands)


@pytest.fixture
def theirs(tmp_path):
    path = tmp_path / "theirs.json"
    path.write_bytes(json.dumps(THEIRS, indent=1).replace("\n", "\r\n").encode("utf-8-sig"))
    return path


@pytest.mark.parametrize(("extractor", "costs"), [("tree", (9, 9)), ("greedy", (9, 9)), ("ilp", (13, 8))])
def test_extract_from_anothers_graph(theirs, extractor, costs):
    found = json.loads(command("extract", theirs, "--extractor", extractor, "--json"))
    assert (found["tree_cost"], found["dag_cost"], found["choices"]["root"]) == (*costs, "pair")
    assert found["gap"] == (0 if extractor == "ilp" else None)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('["big"]', '["gone"]', "node 'left-shared' has the child 'gone'"),
        ('"cost": 5', '"cost": "5"', "\"cost\" of node 'big' must be a number"),
        ('["root"]', "[]", "name one with --root"),
        ('["left", "right-shared"]', '["loop"]', "the root 'root' has no finite term"),
        ('"nodes":', '"nodes"', "bad.json:1:10: this is not JSON"),
    ],
)
def test_a_broken_graph_is_named(tmp_path, old, new, message):
    (tmp_path / "bad.json").write_text(json.dumps(THEIRS).replace(old, new))
    with pytest.raises(HalideError, match=message):
        read_egraph(tmp_path / "bad.json")


@pytest.mark.egglog
def test_a_graph_that_egglog_wrote(tmp_path):
    graph, _ = in_egglog("""
        (datatype Math (Num i64) (Neg Math :cost 3))
        (rewrite (Neg (Neg x)) x) (Neg (Neg (Neg (Num 7)))) (run 2)
    """)
    document = json.loads(text := graph.serialize([]).to_json())
    (tmp_path / "egglog.json").write_text(text)
    roots = {node["eclass"] for node in document["nodes"].values() if node["op"] == "Neg"}
    costs = {read_egraph(tmp_path / "egglog.json", roots=[root]).extract("ilp").dag_cost for root in roots}
    assert costs == {2, 5}  # the literal is a node too


def test_a_written_graph_reads_back(tmp_path):
    path = tmp_path / "ours.json"
    ours = json.loads(command("saturate", "a*b + a*c + x/4", "--cost", "gpu", "--write-json", path, "--json"))
    nodes = json.loads(path.read_text())["nodes"]
    assert all(child in nodes for node in nodes.values() for child in node["children"])
    assert read_egraph(path).extract("ilp").dag_cost == ours["dag_cost"] < ours["input_cost"]


@pytest.mark.egglog
def test_egglog_runs_the_standalone_program():
    """The proof needs an assumption, a guarded rule, and a constant that egglog can't compute."""
    result = saturate("x % y == x + (5 ^ 5)", assume="0 <= x && x < y")
    program = result.to_egglog()
    assert result.verdict is True and '(Const 0 "bool" 1)))\n(extract' in program
    _, (*_, extracted) = in_egglog(program)
    assert extracted.termdag.to_string(extracted.term) == '(Const 0 "bool" 1)'


@pytest.mark.parametrize(
    ("prefix", "infix"),
    [
        ("( <= ( min v0 v1 ) ( + v0 -1 ) )", "min(v0, v1) <= v0 + -1"),
        ("(- a (- b c) (* 2 ?d))  ; a comment", "a - (b - c) - 2*d"),
        ("(if (and (= a b) (not (< a 0))) (% a 3) b)", "select(a == b && !(a < 0), a % 3, b)"),
        ("(a - b) * (c)", "(a - b)*c"),
    ],
)
def test_queries_as_s_expressions(prefix, infix):
    assert parse_expr(as_infix(prefix)) is parse_expr(infix)


def test_rules_as_egg_users_write_them(tmp_path):
    path = tmp_path / "math.rs"
    path.write_text("""
        pub fn rules() -> Vec<Rewrite> { vec![
            // rw!("off"; "(+ ?a ?b)" => "?a"),
            rw!("carry"; "(+ (& ?a ?b) (| ?a ?b))"
                         <=> "(+ ?a ?b)"),
            rewrite!("cancel"; "(/ ?c0 ?c0)" => "1" if is_not_zero("?c0")),
        ]}
    """)
    assert [(r.name, r.line) for r in parse_rules(path.read_text())] == [
        ("carry", 4),
        ("carry-rev", 4),
        ("cancel", 6),
    ]
    assert prove("(== (+ (| x y) (& x y)) (+ y x))", rules=path, check_rules=False) is True
    (ours,), (theirs,) = map(parse_rules, ["m: min(a, b) => a if a <= b for i32", "(min ?a ?b) ==> ?a if (<= ?a ?b)"])
    assert theirs.instances == ours.instances


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('rw!("a"; "(+ ?a 0)" => "?a" if is_sym("?a"))', "the condition is_sym is a Rust function"),
        ('\nrw!("a"; "(d ?x ?x)" => "1")', ":2:1: there is no operator 'd'"),
        ("a: (+ ?a zero) => ?a", r"write \?zero to match anything"),
    ],
)
def test_egg_rules_that_cannot_be_read(text, message):
    with pytest.raises(HalideError, match=message):
        parse_rules(text)


POINTS = list(product((-7, -1, 0, 5), (-3, 0, 2)))
X, Y = sympy.symbols("x y", integer=True)


@pytest.mark.parametrize("text", ["x/y + x%y", "x/-3 - min(x, 2*y)", "select(abs(x) < 5 || !(y == 2), x, -y)"])
def test_to_sympy_keeps_the_values(text):
    converted = to_sympy(text)
    for x, y in POINTS:
        assert converted.subs({X: x, Y: y}) == evaluate(parse_expr(text), {"x": x, "y": y}).item()


@pytest.mark.parametrize(
    "expr",
    [
        sympy.floor(X / Y) - sympy.ceiling(X / 4) * sympy.Mod(X, Y),
        sympy.Piecewise((-(X**2), (X < Y) & (Y > 0)), (sympy.Max(X, abs(Y), 1), True)),
        X / 2 + sympy.sqrt(abs(Y)),
    ],
    ids=str,
)
def test_from_sympy_keeps_the_values(expr):
    converted = parse_expr(from_sympy(expr))
    for x, y in (point for point in POINTS if point[1]):
        assert evaluate(converted, {"x": x, "y": y}).item() == pytest.approx(float(expr.subs({X: x, Y: y})))


def test_what_has_no_counterpart_is_refused():
    with pytest.raises(HalideError, match="uint8"):
        to_sympy("(uint8)a + 1")
    with pytest.raises(HalideError, match="Integral"):
        from_sympy(sympy.Integral(X, X))


def labels(svg, kind):
    groups = ElementTree.fromstring(svg).iter(f"{SVG}g")
    return sorted(group.find(f"{SVG}text").text for group in groups if group.get("class") == kind)


def test_show_marks_the_extracted_term(tmp_path):
    command("show", "a*b + a*c", "-o", tmp_path / "graph.svg")
    svg = (tmp_path / "graph.svg").read_text(encoding="utf-8")
    assert (labels(svg, "extracted"), labels(svg, "node")) == (["*", "+", "a", "b", "c"], ["*", "*", "+"])


def test_a_notebook_shows_graphs_and_reports_with_names_as_text(theirs):
    assert "<b>&" in labels(read_egraph(theirs)._repr_svg_(), "extracted")
    html = saturate("`<i>` + 0")._repr_html_()
    assert "<svg" in html and "<table>" in html and "&lt;i&gt;" in html and "<i>" not in html
