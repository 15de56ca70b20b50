"""A process that was forked after OpenCL had started, and so has none of the driver's threads."""

import pytest

from pipeline_tests.scripts import on_linux, run_script

pytestmark = [on_linux, pytest.mark.any_driver]

FORKING = """
import multiprocessing, os, sys, threading, time, warnings

warnings.filterwarnings("ignore", "This process .* is multi-threaded")
fork = multiprocessing.get_context("fork")

def in_child(function):
    with fork.Pool(1) as pool:
        return pool.apply_async(function).get(120)
"""


@pytest.mark.egglog
def test_the_workers_of_a_pool_run_old_pipelines_and_compile_new_ones():
    script = """
        image, gain, y = hl.ImageParam(hl.Int(32), 2), hl.Param(hl.Int(32)), hl.Var("y")
        old = hl.lambda_func(x, y, image[x, y] * gain + image.dim(0).stride())
        pixels = np.arange(48, dtype=np.int32).reshape(4, 12)

        def work(factor):
            source, out = pixels[::-1, ::2], np.full((4, 12), -1, np.int32)
            image.set(source)
            gain.set(factor)
            for _ in range(2):
                old.realize(out[:, 6:])
            assert np.array_equal(out[:, 6:], source * factor + 2) and (out[:, :6] == -1).all()
            return values(kept), values(ramp(factor))

        kept = ramp(7)
        first = [work(2) for _ in range(2)][-1]
        with fork.Pool(2) as pool:
            print(pool.map_async(work, [3, 4]).get(200), work(2) == first)
    """
    assert run_script(script, FORKING) == "[([0, 7, 14, 21], [0, 3, 6, 9]), ([0, 7, 14, 21], [0, 4, 8, 12])] True"


@pytest.mark.egglog
@pytest.mark.parametrize("host_imports", ["", "import egglog"])
def test_a_child_and_a_grandchild_saturate_and_exit(host_imports):
    script = """
        from rewrite_halide.engine.saturation import pool
        from rewrite_halide.reasoning import prove

        def work():
            with pool.borrowed([], []):  # it ends by freeing a copy of the database
                pass
            ramp(3).vectorize(x, 4).lower()
            print(prove("min(x, y) <= x"), flush=True)

        work()
        for _ in range(2):
            if os.fork():
                sys.exit(os.wait()[1])
            signal.alarm(100)
            work()
    """
    assert run_script(script, f"{FORKING}\nimport signal\n{host_imports}").split() == ["True"] * 3


def test_a_child_s_errors_traces_children_and_exit_are_its_own():
    script = """
        small, traced = hl.lambda_func(x, hl.Buffer(np.arange(3))[x]), hl.lambda_func(x, x + 5).trace_stores()
        kept = ramp(2)
        values(kept)
        if not os.fork():
            try:
                small.realize([9])
            except hl.HalideError as error:
                print("too small" in str(error))
            traced.realize([1])
            sys.stdout.flush()
            if not os.fork():
                print(values(kept))
                sys.exit()
            os.wait()
            print(values(kept, 2))
            sys.exit()  # which frees all that it can
        assert os.wait()[1] == 0
        print(values(kept, 70_000)[-1])  # for which PoCL makes new machine code, in the program's folder
    """
    lines = run_script(script, FORKING, REWRITE_HALIDE_CACHE="off").splitlines()
    assert lines[0] == "True" and any(line.endswith("(0) = 5") for line in lines)
    assert lines[-3:] == ["[0, 2, 4, 6]", "[0, 2]", "139998"]


def test_a_fork_in_the_middle_of_another_thread_s_compilation():
    script = """
        from rewrite_halide.frontend.execution import compilation

        values(ramp(1))
        lower, is_inside, may_go_on = compilation._lower, threading.Event(), threading.Event()

        def paused(*arguments):
            compilation._lower = lower
            is_inside.set()
            may_go_on.wait()
            return lower(*arguments)

        def work():
            return values(ramp(3))

        compilation._lower = paused
        thread = threading.Thread(target=values, args=[ramp(2)])
        thread.start()
        is_inside.wait()
        print(in_child(work))
        may_go_on.set()
    """
    assert run_script(script, FORKING, REWRITE_HALIDE_CACHE="off") == "[0, 3, 6, 9]"


@pytest.mark.parametrize("is_imported_first", [True, False])
def test_the_host_itself_started_the_driver(is_imported_first):
    before = f"""{FORKING}
{"import rewrite_halide" * is_imported_first}
import pyopencl as cl
[platform.get_devices() for platform in cl.get_platforms()]
if os.fork():
    sys.exit(os.wait()[1])
"""
    assert run_script("print(values(ramp(3)))", before) == "[0, 3, 6, 9]"


def test_a_child_of_a_process_without_opencl_needs_no_helper():
    script = """
        def work():
            return values(ramp(3)), "rewrite_halide.backend.runtime.delegation" in sys.modules

        print(in_child(work))
    """
    assert run_script(script, FORKING) == "([0, 3, 6, 9], False)"


def test_a_pyopencl_array_is_refused_at_once():
    script = """
        from rewrite_halide.backend import choose_device

        device = choose_device()
        import pyopencl as cl, pyopencl.array

        array = cl.array.empty(cl.CommandQueue(context := cl.Context([device.handle])), 4, np.int32)
        buffer = hl.Buffer(array)

        def work():
            for use in (lambda: ramp(3).realize(array), lambda: ramp(3).realize(buffer), lambda: np.asarray(buffer)):
                try:
                    use()
                except hl.HalideError as error:
                    print("fork" in str(error) and "spawn" in str(error), flush=True)

        in_child(work)
    """
    assert run_script(script, FORKING).split() == ["True"] * 3
