"""The fit of the cost model's prices, on made-up samples whose prices are known."""

import numpy as np
import pytest

from benchmarks.fit.__main__ import is_held_out, main
from benchmarks.fit.fitting import fit
from benchmarks.fit.prices import read_prices, write_prices
from benchmarks.fit.samples import Sample, append_samples, read_samples
from benchmarks.fit.scores import scores

TRUE = {"vector": 0.5, "gather": 6.0, "line": 12.0, "task": 900.0, "free": 0.0}
PRESENT = {"vector": 0.5, "gather": 1.5, "line": 40.0, "task": 0.0, "free": 1.0}
USUAL_COUNTS = {"vector": 2e7, "gather": 1e6, "line": 5e5, "task": 3e3, "free": 3e6}


def made_up(pipelines, noise=0.0, outliers=0.0, seed=0):
    random, samples = np.random.default_rng(seed), []
    for pipeline in range(pipelines):
        size, misread = random.lognormal(0, 1), random.lognormal(0, 3 * noise)
        for candidate in range(4):
            counts = {name: usual * size * random.lognormal(0, 1) for name, usual in USUAL_COUNTS.items()}
            seconds = sum(TRUE[name] * count for name, count in counts.items()) / 3e9
            seconds *= misread * random.lognormal(0, noise) * (8 if random.random() < outliers else 1)
            samples.append(Sample(pipeline, candidate, counts, seconds))
    return samples


@pytest.mark.parametrize(("noise", "outliers", "tolerance"), [(0, 0, 0.05), (0.07, 0, 0.12), (0.07, 0.1, 0.15)])
def test_known_prices_are_found(noise, outliers, tolerance):
    found = fit(made_up(100, noise, outliers), PRESENT, "vector")
    assert found == pytest.approx(TRUE, rel=tolerance, abs=0.05)
    assert found["vector"] == PRESENT["vector"]
    assert min(found.values()) >= 0
    unseen = made_up(30, seed=1)
    assert scores(unseen, found).within > 0.95 > scores(unseen, PRESENT).within


def test_a_price_stays_where_the_samples_say_little_of_it():
    samples = [sample._replace(counts=sample.counts | {"rare": 1.0}) for sample in made_up(50, 0.07)]
    found = fit(samples, PRESENT | {"rare": 20.0, "absent": 7.0}, "vector")
    assert found["absent"] == 7
    assert found["rare"] == pytest.approx(20, rel=0.5)


def test_scores_of_a_ranking_that_is_right_in_one_pipeline_and_backwards_in_another():
    timings = [(0, 1, 1.0), (0, 2, 2.0), (1, 3, 12.0), (1, 4, 3.0), (2, 5, 20.0)]
    samples = [Sample(pipeline, 0, {"vector": count}, seconds) for pipeline, count, seconds in timings]
    assert scores(samples, {"vector": 1}) == pytest.approx((0.9, 0, 2, 4))


def test_samples_are_kept(tmp_path):
    samples = made_up(2)
    append_samples(tmp_path / "samples.jsonl", samples[:3])
    append_samples(tmp_path / "samples.jsonl", samples[3:])
    assert read_samples(tmp_path / "samples.jsonl") == samples


def test_only_the_numbers_of_the_cpu_are_written(tmp_path):
    path = tmp_path / "prices.toml"
    text = "[gpu]\nline = 3\n\n[cpu]\n# In cycles.\nline = 10  # of 64 [bytes]\nline_far = 2.5\noperator = 7\n"
    path.write_text(text + "\n[other]\nline = 4\n")
    write_prices(path, {"line": 0.125, "line_far": 12000.0})
    assert path.read_text() == text.replace("10 ", "0.125 ").replace("2.5", "12000") + "\n[other]\nline = 4\n"
    assert read_prices(path) == {"line": 0.125, "line_far": 12000}


def test_the_command_fits_stored_samples_and_writes_only_when_asked(tmp_path, capsys):
    prices, stored = tmp_path / "prices.toml", tmp_path / "samples.jsonl"
    prices.write_text("[cpu]\n" + "".join(f"{name} = {price}\n" for name, price in PRESENT.items()))
    samples = made_up(90, 0.07)
    append_samples(stored, samples)
    arguments = ["--pipelines", "90", "--samples", str(stored), "--prices", str(prices)]
    main(arguments)
    assert "30 held out (120 samples)" in capsys.readouterr().out
    assert read_prices(prices) == PRESENT
    main([*arguments, "--write"])
    assert read_prices(prices) == fit([sample for sample in samples if not is_held_out(sample)], PRESENT, "vector")

    append_samples(stored, [Sample(90, 0, {"renamed": 1.0}, 1.0)])
    with pytest.raises(SystemExit):
        main(arguments)
    assert "no price for renamed" in capsys.readouterr().err
