"""`cmake --install`, and a program that finds it with find_package."""

import filecmp
import re
from pathlib import Path

from deployed import BUILD, build_and_run_consumer, check_main_job, run, serving


def libstdcxx_of(program):
    (path,) = re.findall(r"libstdc\+\+\.so\.6 => (\S+)", run("ldd", program))
    return Path(path)


def test_installed_programs_and_libraries_work_after_a_move(tmp_path):
    run("cmake", "--install", BUILD, "--prefix", tmp_path / "first")
    prefix = (tmp_path / "first").rename(tmp_path / "prefix")
    assert (prefix / "share/tensorops/proto/tensorops/v1/service.proto").is_file()
    with serving(prefix / "bin/tensorops-server", "--data-dir", tmp_path / "data") as address:
        check_main_job(prefix / "bin/tensorops", "--address", address)
        for library in "core", "client":
            build_and_run_consumer(tmp_path, library, address, f"-DCMAKE_PREFIX_PATH={prefix}")


def test_installed_programs_load_the_libstdcxx_that_they_were_built_with(tmp_path):
    run("cmake", "--install", BUILD, "--component", "runtime", "--prefix", tmp_path)
    for program in "bin/tensorops", "bin/tensorops-server":
        assert filecmp.cmp(libstdcxx_of(tmp_path / program), libstdcxx_of(BUILD / program))
        if libstdcxx_of(BUILD / program).is_relative_to(BUILD):
            assert libstdcxx_of(tmp_path / program).is_relative_to(tmp_path)
            assert (tmp_path / "share/doc/tensorops/libstdc++.copyright").is_file()
            # The system's libgcc_s may be old, so it supplies only the unwinder.
            symbols = run("objdump", "--dynamic-syms", tmp_path / program)
            from_libgcc = re.findall(r"\(GCC_[\d.]+\) +(\w+)", symbols)
            assert {name.split("_")[1] for name in from_libgcc} == {"Unwind"}
