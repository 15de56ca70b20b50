"""Ctrl-C and other signals during a kernel that would run for hours, and what a terminal shows meanwhile."""

import os
import pty
import signal
import subprocess
from contextlib import suppress

import pytest

from pipeline_tests.scripts import command_for, environment_with, on_linux, require_pocl, run_script

pytestmark = on_linux

ENDLESS = """
import os, signal, sys, time

rounds, total = hl.Param(hl.Int(32), "rounds"), hl.Func("total")
r = hl.RDom([(0, 50_000), (0, rounds)])
total[x] = hl.u32(0)
total[x] = (total[x] ^ hl.u32(r.x)) * 3 + 1
{schedule}
out = np.zeros(8, np.uint32)
rounds.set(1)
total.realize(out)
brief = out.copy()
rounds.set(2**31 - 1)
"""
PARALLEL = "total.update().parallel(x)"
WITH_BARRIERS = """
inner, total, block = total, hl.Func("outer"), hl.Var("block")
total[x] = inner[x] + inner[x + 1]
total.gpu_tile(x, block, hl.Var("thread"), 4)
inner.compute_at(total, block).gpu_threads(x).update().gpu_threads(x)
"""
FORKED = f"{PARALLEL}\nvalues(ramp(1))\nif os.fork(): sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))"
ALARM = """
class Alarm(Exception):
    pass

def ring(*_):
    raise Alarm

signal.signal(signal.SIGALRM, ring)
signal.setitimer(signal.ITIMER_REAL, 0.5)
try:
    total.realize(out)
except Alarm:
    print("interrupted")
"""


@pytest.mark.any_driver
@pytest.mark.parametrize("schedule", [PARALLEL, WITH_BARRIERS], ids=["stoppable", "with barriers"])
def test_ctrl_c_ends_a_script(schedule):
    script = ENDLESS.format(schedule=schedule) + (
        "signal.signal(signal.SIGINT, signal.default_int_handler)\nprint(flush=True)\ntotal.realize(out)"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command_for(script), env=environment_with({}), text=True, **pipes) as child:
        try:
            child.stdout.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                child.wait(1)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=60)[1].endswith("KeyboardInterrupt\n")
            assert child.returncode == -signal.SIGINT
        finally:
            child.kill()


@pytest.mark.parametrize("schedule", [PARALLEL, "total.compute_root()", FORKED], ids=["parallel", "serial", "forked"])
def test_an_interrupted_kernel_stops_writing_and_the_next_run_is_right(schedule):
    require_pocl()
    afterwards = """
out[:] = 7
time.sleep(0.2)
assert (out == 7).all()
rounds.set(1)
total.realize(out)
assert np.array_equal(out, brief)
"""
    assert run_script(ENDLESS.format(schedule=schedule) + ALARM + afterwards) == "interrupted"


def test_a_script_that_goes_on_after_an_interruption_can_exit():
    require_pocl()  # Intel's driver waits for its kernels at exit
    assert run_script(ENDLESS.format(schedule=WITH_BARRIERS) + ALARM + "del out, total") == "interrupted"


def shown_on_a_terminal(script):
    terminal, line = pty.openpty()
    with subprocess.Popen(command_for(script), env=environment_with({"REWRITE_HALIDE_CACHE": "off"}), stderr=line):
        os.close(line)
        shown = b""
        with suppress(OSError):  # the other end has closed
            while chunk := os.read(terminal, 4096):
                shown += chunk
    os.close(terminal)
    return shown.decode()


def test_only_a_long_compilation_shows_progress_and_only_on_a_terminal():
    script = "import rewrite_halide.progress; rewrite_halide.progress.QUIET_SECONDS = {}; values(ramp(3))"
    *lines, blank, rest = shown_on_a_terminal(script.format(0)).split("\r")
    assert all(line.startswith("compiling ramp (") for line in lines) and len(set(lines)) > 1
    assert (blank, rest) == (" " * max(map(len, lines)), "")
    assert shown_on_a_terminal(script.format(1000)) == ""
    assert run_script(script.format(0), REWRITE_HALIDE_CACHE="off") == ""
