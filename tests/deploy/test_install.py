"""`cmake --install`, and a program that finds it with find_package."""

from deployed import BUILD, build_and_run_consumer, check_main_job, run, serving


def test_installed_programs_and_libraries_work_after_a_move(tmp_path):
    run("cmake", "--install", BUILD, "--prefix", tmp_path / "first")
    prefix = (tmp_path / "first").rename(tmp_path / "prefix")
    assert (prefix / "share/tensorops/proto/tensorops/v1/service.proto").is_file()
    with serving(prefix / "bin/tensorops-server", "--data-dir", tmp_path / "data") as address:
        check_main_job(prefix / "bin/tensorops", "--address", address)
        for library in "core", "client":
            build_and_run_consumer(tmp_path, library, address, f"-DCMAKE_PREFIX_PATH={prefix}")
