import pytest


@pytest.fixture
def no_plots(monkeypatch):
    """Drawing them takes most of a small experiment's time."""
    monkeypatch.setattr("rewrite_halide.experiments.sweeps.results.plots_of", lambda _: [])
