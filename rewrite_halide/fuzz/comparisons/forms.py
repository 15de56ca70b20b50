"""All the forms that the algebra offers for a run, without the cost of scheduling any."""

from __future__ import annotations

from ...frontend.execution import compilation
from ...frontend.execution.realization import Realizable
from ...frontend.execution.variants import Survey, Variant, Variants, known_shapes
from ...frontend.options import Keywords, options_of
from ...schedule.algebra import Rewriting, rewritings
from ...schedule.plain import Census
from .passes import Arguments


class Forms:
    """As in `realize`, a Param is a constant until it changes, and a run may take what was made for an earlier one."""

    def __init__(self, func: Realizable, keywords: Keywords, candidate: int | None) -> None:
        self._assembly, self._device = func._runner(keywords).assembly, keywords["device"]
        self._options = options_of(None, keywords)
        self._variants = Variants(Survey(self._assembly), None, candidate)
        self._known: dict[Variant, list[Rewriting]] = {}

    def for_run(self, arguments: Arguments) -> list[Rewriting]:
        """A run that fails what a form assumes is made again with care, which is to assume less."""
        buffers = arguments.inputs | arguments.new_outputs()
        layout, facts = known_shapes(buffers, {}), self._variants.survey.facts(buffers, arguments.params)
        for is_careful in (False, True):
            _, forms = self._variants.built(layout, facts, is_careful, self._of)
            if all(arguments.meet(form.assumed) for form in forms):
                break
        return [form for form in forms if arguments.meet(form.assumed)]

    def _of(self, variant: Variant) -> list[Rewriting]:
        if variant not in self._known:
            pipeline = compilation._specialised(self._assembly.pipeline, variant)
            target = compilation._target(self._assembly.pipeline, self._device, variant)
            census = Census(pipeline, target)
            pipeline = census.without_addresses(pipeline)
            engine = compilation._engine(self._options).on(target.kind)
            self._known[variant] = [form for form, _ in rewritings(pipeline, census, target, engine)]
        return self._known[variant]
