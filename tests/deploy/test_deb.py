"""The Debian package, installed with apt in a bare Debian 12."""

from deployed import BUILD, apt_install, base_image, check_main_job, container, inside, run, serving

from support.pages import blocks_of


def test_the_package_brings_its_dependencies_and_a_valid_unit(tmp_path):
    run("cpack", "-B", tmp_path, cwd=BUILD)
    (package,) = tmp_path.glob("*.deb")
    with container(base_image()) as name:
        shell = inside(name, "--volume", f"{tmp_path}:/packages")
        apt_install(shell, f"/packages/{package.name}")
        with serving(*shell, "tensorops-server", "--data-dir", "/tmp/data") as address:
            check_main_job(*shell, "tensorops", "--address", address)

        apt_install(shell, "systemd")
        (drop_in,) = blocks_of("docs/deployment.md", "ini")
        (tmp_path / "token.conf").write_text(drop_in)
        folder = "/etc/systemd/system/tensorops.service.d"
        run(*shell, "install", "-D", "-m644", "-t", folder, "/packages/token.conf")
        assert run(*shell, "sh", "-c", "systemd-analyze verify tensorops.service 2>&1") == ""
        run(*shell, "apt-get", "remove", "-qq", "tensorops")
