"""`Pipeline.redefine`: other Funcs that take a pipeline's arguments, and are held to all that it requires of them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ...ir.definitions import BufferArgument
from ...ir.nodes import Call, CallKind, Expr, Node, Variable
from ...ir.traversal import transform
from .assembly import Assembly
from .requirements import Condition
from .variants import Number


def in_place_of(new: Assembly, old: Assembly, assumed: Mapping[Expr, Number]) -> tuple[Assembly, dict[Expr, Number]]:
    """The new assembly with the old one's inputs and requirements, and the assumed terms by their names there."""
    known = {input_: name for name, input_ in new.inputs.items()}
    # No other name ends in `$0`, since namesakes are counted from 1.
    names = {name: known.get(input_, f"{name}$0") for name, input_ in old.inputs.items()}
    images = {image: replace(image, name=names[image.name]) for image in old.pipeline.images}
    params = {param: Variable(param.type, names[param.name]) for param in old.pipeline.params}
    outputs: dict[BufferArgument, BufferArgument] = dict(zip(old.outputs, new.outputs, strict=True))
    variables = dict[Node, Variable](params.items())
    for before, after in (images | outputs).items():
        variables.update(zip(before.shape, after.shape, strict=True))

    def renamed(node: Node) -> Node:
        if isinstance(node, Call) and node.kind is CallKind.IMAGE:
            return replace(node, name=names[node.name])
        return variables.get(node, node)

    def moved(expr: Expr) -> Expr:
        return transform(expr, renamed)

    pipeline = replace(
        new.pipeline,
        images=tuple(dict.fromkeys([*new.pipeline.images, *images.values()])),
        params=tuple(dict.fromkeys([*new.pipeline.params, *params.values()])),
    )
    orders = {outputs[each].name: old.storage_orders[each.name] for each in outputs if each.name in old.storage_orders}
    assembly = replace(
        new,
        pipeline=pipeline,
        storage_orders=new.storage_orders | orders,
        inputs=new.inputs | {names[name]: input_ for name, input_ in old.inputs.items()},
        requirements=tuple(dict.fromkeys([*new.requirements, *map(moved, old.requirements)])),
        conditions=(*new.conditions, *(Condition(moved(each.test), moved(each.message)) for each in old.conditions)),
        entities=new.entities + old.entities,
        revisions=new.revisions + old.revisions,
    )
    return assembly, {moved(term): value for term, value in assumed.items()}
