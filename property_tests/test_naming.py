"""Names for the terms that inner loops leave alone."""

from rewrite_halide.ir import build
from rewrite_halide.ir.nodes import TRUE, For, Op, Store
from rewrite_halide.ir.traversal import walk
from rewrite_halide.lowering.cleanup.naming import name_outer_terms


def test_the_last_of_many_loop_nests_gets_names_as_the_first_does():
    row, column = build.variable("row"), build.variable("column")

    def nest(number):
        store = Store("out", column, build.add(build.minimum(row, number), column), TRUE)
        return For("row", build.i32(0), build.i32(9), For("column", build.i32(0), build.i32(9), store))

    named, names = name_outer_terms(build.block(*map(nest, range(400))), ())
    indices = [node.index for node in walk(named) if isinstance(node, Store)]
    assert len(indices) == len(names) == 400
    assert not any(isinstance(node, Op) and node.op == "min" for node in walk(*indices))
