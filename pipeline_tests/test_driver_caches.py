"""The caches of PoCL and pyopencl, when they are damaged, unwritable or full."""

import os

import pytest

from pipeline_tests.scripts import on_linux, require_pocl, run_script

pytestmark = on_linux

SCRIPT = "assert values(ramp(3)) == [0, 3, 6, 9]"
HOST_STARTS = "import pyopencl as cl; [platform.get_devices() for platform in cl.get_platforms()]"


def run_with_caches_in(folder, script=SCRIPT, before="", **variables):
    usual = {"XDG_CACHE_HOME": folder, "POCL_CACHE_DIR": None, "REWRITE_HALIDE_CACHE": None}
    return run_script(script, before, **usual | variables)


def halved(data):
    return data[: len(data) // 2]


def scrambled(data):
    return data[:64] + bytes(byte ^ 0x55 for byte in data[64:])


def damage(folder, pattern, change):
    files = [path for path in folder.rglob(pattern) if path.is_file()]
    assert files
    for file in files:
        file.write_bytes(change(file.read_bytes()))


@pytest.mark.parametrize("before", ["", HOST_STARTS], ids=["we start PoCL", "the host starts it"])
def test_pocl_s_machine_code_is_used_again_until_it_is_damaged(tmp_path, before):
    require_pocl()
    for _ in range(2):
        run_with_caches_in(tmp_path, before=before)
    assert len(list(tmp_path.rglob("*.so"))) == 1
    for pattern, change in (("*.so", halved), ("program.bc", halved), ("*.so", scrambled)):
        damage(tmp_path, pattern, change)
        run_with_caches_in(tmp_path, before=before)


@pytest.mark.any_driver
def test_every_file_of_every_cache_is_damaged(tmp_path):
    own_kernel = """
        import warnings, pyopencl as cl, rewrite_halide.backend
        rewrite_halide.backend.choose_device()  # or PoCL builds nothing on a CPU that is newer than its LLVM
        warnings.simplefilter("ignore")
        cl.Program(context := cl.create_some_context(False), "__kernel void own(void) {}").build().own
    """
    run_with_caches_in(tmp_path, before=own_kernel)
    assert list(tmp_path.rglob("*.sqlite"))
    damage(tmp_path, "*", halved)
    for _ in range(2):
        run_with_caches_in(tmp_path)


@pytest.mark.any_driver
def test_an_unwritable_cache_leaves_no_temporary_files(tmp_path):
    run_with_caches_in("/dev/null/cache", TMPDIR=tmp_path)
    assert not list(tmp_path.iterdir())


def test_with_our_cache_off_pocl_s_does_not_grow(tmp_path):
    require_pocl()
    run_with_caches_in(tmp_path, REWRITE_HALIDE_CACHE="off")
    assert (tmp_path / "pocl").is_dir() and not list(tmp_path.rglob("program.bc"))


@pytest.mark.parametrize("report", [{"f_bavail": 2}, {"f_flag": getattr(os, "ST_NOEXEC", 0)}], ids=["full", "noexec"])
def test_pocl_is_kept_off_a_disk_that_is_full_or_not_for_programs(tmp_path, report):
    require_pocl()
    disk = f"""
        import os, types
        statvfs = os.statvfs

        def reported(path):
            fields = {{name: getattr(statvfs(path), name) for name in dir(statvfs(path)) if name.startswith("f_")}}
            return types.SimpleNamespace(**fields | ({report} if str(path).startswith("{tmp_path}") else {{}}))

        os.statvfs = reported
    """
    run_with_caches_in(tmp_path, before=disk)
    assert (tmp_path / "pocl").is_dir() and not list(tmp_path.rglob("program.bc"))


def test_the_caches_become_unwritable_while_the_process_runs(tmp_path):
    script = f"""
        import os
        {SCRIPT}
        os.rename("{tmp_path}/cache", "{tmp_path}/moved")
        open("{tmp_path}/cache", "w").close()
        print(values(ramp(4)))
    """
    assert run_with_caches_in(tmp_path / "cache", script) == "[0, 4, 8, 12]"
