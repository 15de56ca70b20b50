"""The prover of laws, without the search that stands before it: nothing that the interpreter refutes is proved."""

import random
import re
from dataclasses import replace
from itertools import islice
from pathlib import Path

from rewrite_halide.check.reductions.bodies import has_equal_parts
from rewrite_halide.check.reductions.counterexamples import refutation
from rewrite_halide.check.reductions.laws import Law
from rewrite_halide.check.reductions.lemmas import Lemmas
from rewrite_halide.check.reductions.proving.goals import exact_goal, general_goal
from rewrite_halide.check.reductions.proving.prover import Effort, proves
from rewrite_halide.check.reductions.search import small_draws
from rewrite_halide.check.smt.solver import Solver
from rewrite_halide.ir.errors import HalideError
from rewrite_halide.rules.language import load_rules, parse_rules
from rewrite_halide.rules.library import builtin_rules

TRUE_LAWS = Path(__file__).parents[1] / "rules_tests" / "true_laws.rules"
ALIKE = [
    *(
        ["+", "-"],
        ["*", "+"],
        ["<", "<="],
        [">", ">=", "!="],
        ["&&", "||"],
        ["0", "1", "-1"],
        ["2", "3"],
        ["min", "max"],
    ),
    *(["minimum", "maximum"], ["sum", "product"], ["m", "(m + 1)", "0"], ["n", "(n - 1)", "(n + 1)"], ["r", "s"]),
    *(["f", "g"], ["u8", "i8", "i32"], ["real", "float", "u8", "i32"], ["index", "wrapping"], ["int", "f32"]),
]


def mutated(text, chance):
    if " if " in text and chance.random() < 0.2:
        return re.sub(r" if .*?( for |$)", r"\1", text)
    words = re.split(r"(\w+|[-+*<>=!&|]+)", text)
    at, choices = chance.choice([(at, each) for at, word in enumerate(words) for each in ALIKE if word in each])
    words[at] = chance.choice([each for each in choices if each != words[at]])
    return "".join(words)


def false_laws(seed):
    chance = random.Random(seed)
    texts = [rule.text for rule in (*load_rules(TRUE_LAWS), *builtin_rules()) if rule.has_binder]
    while True:
        text = mutated(chance.choice(texts), chance)
        try:
            law = Law.of(chance.choice(parse_rules(f"law: {text}")[0].instances))
        except HalideError:
            continue
        if found := refutation(small_draws(law), is_reversed=False):
            yield law, f"{text}: {found.description}"


def is_proved(law, effort):
    solver, goals = Solver(), (general_goal(law), exact_goal(law, assumes_no_overflow=True))
    return has_equal_parts(law, solver) or any(proves(goal, solver, effort) for goal in goals)


def test_no_refuted_mutant_of_a_true_law_is_proved():
    efforts = [Effort.GLANCE] * 10 + [Effort.BRIEF] * 2
    mutants = zip(false_laws(seed=0), efforts, strict=False)
    assert [text for (law, text), effort in mutants if is_proved(law, effort)] == []


def test_a_lemma_keeps_the_value_of_the_left_side():
    *lemmas, last = load_rules(TRUE_LAWS)
    chance, count = random.Random(0), 0
    for rule in chance.sample([each for each in lemmas if "[" not in each.text], 4):
        law = Law.of(chance.choice(rule.instances))
        for each in islice(Lemmas(last, chance.sample(lemmas, 12), lambda *_: True).restatements(law, Solver()), 3):
            count += 1
            assert refutation(small_draws(replace(law, rhs=each.start)), is_reversed=False) is None, rule.name
    assert count >= 6
