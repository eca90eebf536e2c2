"""A program that builds the checkout's last commit through FetchContent."""

from deployed import ROOT, build_and_run_consumer, run

from support.server import Server


def test_a_program_builds_from_a_git_url(tmp_path):
    commit = run("git", "-C", ROOT, "rev-parse", "HEAD")
    options = [f"-DTENSOROPS_GIT_URL={ROOT.as_uri()}", f"-DTENSOROPS_GIT_TAG={commit}"]
    with Server(tmp_path / "data") as server:
        build_and_run_consumer(tmp_path, server.address, *options)
