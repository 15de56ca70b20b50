"""What `autotune` found."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Trial:
    name: str  # "candidate 0" is the cost model's choice, and "plain" stores every Func
    seconds: float | None  # the median; None if it was refused
    runs: int
    refusal: str = ""


@dataclass(frozen=True, repr=False)
class Tuning:
    name: str
    device: str
    trials: tuple[Trial, ...]  # in the order of their compilation
    winner: Trial
    seconds: float  # that the tuning took
    is_complete: bool  # whether there was time for every candidate

    @property
    def speedup(self) -> float:
        """Of the winner, over the cost model's choice."""
        return (self.trials[0].seconds or 1) / (self.winner.seconds or 1)

    def __repr__(self) -> str:
        verdict = f"{self.winner.name} is {self.speedup:.2f} times as fast as {self.trials[0].name}"
        if self.winner is self.trials[0]:
            verdict = f"no schedule was clearly faster than {self.winner.name}"
        lines = [f"{self.name} on {self.device}, tuned for {self.seconds:.1f} s: {verdict}"]
        for trial in self.trials:
            timed = f"{(trial.seconds or 0) * 1e3:10.3f} ms in {trial.runs} run{'s' * (trial.runs != 1)}"
            outcome = f"refused: {trial.refusal}" if trial.refusal else timed
            lines.append(f"{'*' if trial is self.winner else ' '} {trial.name:12} {outcome}")
        return "\n".join(lines if self.is_complete else [*lines, "There was no time for more candidates."])
