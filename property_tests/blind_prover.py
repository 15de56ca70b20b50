"""A counterexample stops the prover before it can go wrong, so tests of its soundness take those away."""

from rewrite_halide.engine.queries import proofs


def blind(monkeypatch, hopes=(True, False)):
    monkeypatch.setattr(proofs, "possible_truths", lambda *_: list(hopes))
    monkeypatch.setattr(proofs, "searched_truths", lambda *_: list(hopes))
    monkeypatch.setattr(proofs, "sampled_truths", lambda goals: [list(hopes) for _ in goals])
