"""IR nodes and rules as egglog terms, and terms as IR nodes again."""

from .bounds_compiler import Template, end_templates, fitting_template, is_for_egglog
from .decoding import decode, rebuilt
from .export import EXPORTED_TABLES, Exported, Tables
from .operations import VECTORS, Operation, operation_of, operations_in, operations_of, with_consequences
from .patterns import conjuncts, depends_on_range, is_constant
from .rule_compiler import compile_counter, compile_instance
from .schema import (
    COLUMNS,
    INPUT_RELATION,
    MARKERS,
    TYPES,
    application,
    commuting_rules,
    constant_of,
    declarations,
    input_commands,
    pattern_of,
    table_facts,
)
from .scope import OPEN_SCOPE, Scope, reads_memory
from .terms import Context, Terms
from .vectors import lane_by_lane_rules

__all__ = [
    "COLUMNS",
    "EXPORTED_TABLES",
    "INPUT_RELATION",
    "MARKERS",
    "OPEN_SCOPE",
    "TYPES",
    "VECTORS",
    "Context",
    "Exported",
    "Operation",
    "Scope",
    "Tables",
    "Template",
    "Terms",
    "application",
    "commuting_rules",
    "compile_counter",
    "compile_instance",
    "conjuncts",
    "constant_of",
    "declarations",
    "decode",
    "depends_on_range",
    "end_templates",
    "fitting_template",
    "input_commands",
    "is_constant",
    "is_for_egglog",
    "lane_by_lane_rules",
    "operation_of",
    "operations_in",
    "operations_of",
    "pattern_of",
    "reads_memory",
    "rebuilt",
    "table_facts",
    "with_consequences",
]
