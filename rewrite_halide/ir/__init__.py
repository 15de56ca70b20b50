"""The intermediate representation. Everything else imports this package; it imports nothing else."""

from .nodes import Node


def _as_text(self: Node) -> str:
    from .printer import to_text  # most runs print nothing

    return to_text(self)


# A node shows as its text form. The two are joined here, above both, since the printer is built on the nodes.
Node.__repr__ = _as_text  # type: ignore[assignment, method-assign]
