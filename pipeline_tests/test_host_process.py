"""The process that uses the library stays as it was."""

import json
import os

import pytest

from pipeline_tests.scripts import on_linux, require_pocl, run_script
from rewrite_halide.backend import list_devices
from rewrite_halide.backend.drivers.pinning import share_of

pytestmark = [on_linux, pytest.mark.any_driver]

STATE = """
import ctypes, faulthandler, os, signal, subprocess, sys, warnings
import numpy

def state():
    actions = {}
    for number in signal.valid_signals():
        ctypes.CDLL(None).sigaction(number, None, action := (ctypes.c_size_t * 32)())
        actions[number] = action[0]
    inherited = sorted(subprocess.run(["env", "-0"], capture_output=True).stdout.split(b"\\0"))
    masks = os.sched_getaffinity(0), signal.pthread_sigmask(signal.SIG_BLOCK, [])
    return dict(os.environ), inherited, actions, masks, open("/proc/self/comm").read(), list(warnings.filters)

faulthandler.enable()
heard = []
for number in (signal.SIGUSR1, signal.SIGQUIT, signal.SIGTERM):
    signal.signal(number, lambda number, frame: heard.append(signal.Signals(number).name))
found = state()
"""


@pytest.mark.parametrize("variables", [{}, {"POCL_SIGFPE_HANDLER": 0, "POCL_CACHE_DIR": "/dev/null/pocl"}])
def test_the_environment_the_handlers_and_the_affinity_are_left_alone(variables, tmp_path):
    script = """
        assert state() == found
        assert values(ramp(3)) == [0, 3, 6, 9]
        for before, after in zip(found, state()):
            assert before == after, (before, after)
        for number in (signal.SIGUSR1, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1):
            signal.raise_signal(number)
        print(*heard)
    """
    heard = run_script(script, STATE, REWRITE_HALIDE_CACHE=tmp_path, **variables)
    assert heard == "SIGUSR1 SIGQUIT SIGTERM SIGUSR1"


def test_the_host_s_own_pyopencl_works_afterwards():
    script = """
        values(ramp(3))
        import pyopencl as cl, pyopencl.array
        from rewrite_halide.backend import choose_device

        queue = cl.CommandQueue(context := cl.Context([choose_device().handle]))
        print((cl.array.arange(queue, 4, dtype=np.int32) * 2).get())
    """
    assert run_script(script, "import warnings; warnings.simplefilter('ignore')") == "[0 2 4 6]"


@pytest.mark.egglog
@pytest.mark.parametrize("is_first", [True, False])
def test_the_host_s_own_egglog_works_before_and_after(is_first):
    use = """
        from egglog import *
        import egglog.bindings
        assert EGraph().extract(i64(2) + 3).value == 5 and egglog.bindings.EGraph and egglog.EggSmolError
    """
    script = f"""
        import sys
        ramp(3).lower()
        assert ("egglog.bindings" in sys.modules) == ("egglog" in sys.modules)
        {use}
        print(values(ramp(4)))
    """
    assert run_script(script, use * is_first, REWRITE_HALIDE_CACHE="off") == "[0, 4, 8, 12]"


AFFINITIES = """
    from rewrite_halide.backend.drivers.pinning import driver_threads
    assert values(ramp(3)) == [0, 3, 6, 9]
    ours = driver_threads()
    others = set(map(int, os.listdir("/proc/self/task"))) - set(ours)
    assert all(os.sched_getaffinity(thread) == os.sched_getaffinity(0) for thread in others)
    print([sorted(os.sched_getaffinity(thread)) for thread in ours])
"""


def affinities(threads, cpus, **variables):
    if len(list_devices()) > 1:
        pytest.skip("another driver has threads too")
    require_pocl()
    before = f"import os; os.sched_setaffinity(0, {cpus})"
    counts = {"POCL_MAX_PTHREAD_COUNT": threads, "POCL_CPU_MAX_CU_COUNT": threads}
    return json.loads(run_script(AFFINITIES, before, **counts, **variables))


def test_only_the_driver_s_threads_are_pinned_and_within_the_process_s_cpus():
    cpus = sorted(os.sched_getaffinity(0))[:2]
    assert affinities(2 * len(cpus), cpus) == [[cpu] for cpu in cpus] * 2
    assert affinities(1, cpus) == [cpus]
    assert affinities(2, cpus[-1:]) == [cpus[-1:]] * 2
    assert affinities(2, cpus, POCL_AFFINITY=0) == [cpus] * 2


def test_a_few_threads_share_out_many_cpus():
    assert [share_of([2, 3, 4, 8, 9], thread, 2) for thread in range(2)] == [[2, 4, 9], [3, 8]]
