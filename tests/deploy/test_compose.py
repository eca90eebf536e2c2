"""The Compose file as docker-compose reads it, and the monitoring files in a real Prometheus."""

import json
import re

import pytest
from deployed import BUILD, DEPLOY, ROOT, TOOLS, run, serving
from monitoring import check_panels_and_alerts, prometheus

from support.pages import blocks_of, run_script, shell_environment
from support.server import Refused, Server


def configured(*more_files):
    files = [word for file in ("deploy/compose.yaml", *more_files) for word in ("-f", file)]
    command = [TOOLS / "docker-compose", *files, "--profile", "*", "config", "--format", "json"]
    return json.loads(run(*command, cwd=ROOT, env=shell_environment()))["services"]


@pytest.fixture(scope="module")
def services():
    return configured()


def test_every_service_is_confined_and_published_only_on_loopback(services):
    assert set(services) == {"server", "bench", "prometheus", "grafana"}
    for service in services.values():
        assert service["read_only"]
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))


def test_the_server_is_limited_restarted_and_keeps_its_data_in_a_volume(services):
    server = services["server"]
    assert (int(server["mem_limit"]), server["restart"]) == (4 << 30, "unless-stopped")
    (data_dir,) = re.findall(r"TENSOROPS_SERVER_DATA_DIR=(\S+)", (ROOT / "Dockerfile").read_text())
    (volume,) = [each for each in server["volumes"] if data_dir.startswith(each["target"] + "/")]
    assert (volume["type"], volume["source"], volume.get("read_only")) == ("volume", "data", None)


def test_compose_refuses_to_scale_the_server(tmp_path, capfd):
    (tmp_path / "two.yaml").write_text("services: {server: {scale: 2}}")
    with pytest.raises(pytest.fail.Exception):
        configured(tmp_path / "two.yaml")
    assert "container name must be unique" in capfd.readouterr().err


def test_the_bench_profile_loads_a_server_with_the_shared_token(services, tmp_path):
    bench, token_file = services["bench"], tmp_path / "token"
    (volume,) = bench["volumes"]
    assert volume | {"read_only": None} in [
        each | {"read_only": None} for each in services["server"]["volumes"]
    ]
    given = bench["environment"].items()
    settings = {name: value.replace(volume["target"], str(tmp_path)) for name, value in given}
    command = ["200ms" if word == "30s" else word for word in bench["command"]]
    assert "200ms" in command
    environment = shell_environment(TENSOROPS_SERVER_TOKEN_FILE=str(token_file))
    with serving(
        DEPLOY / "entrypoint.sh", "--data-dir", tmp_path / "data", env=environment
    ) as address:
        environment = shell_environment(**settings | {"TENSOROPS_ADDRESS": address})
        report = json.loads(run(*bench["entrypoint"], *command, "--json", env=environment))
    assert (report["workload"], report["passed"]) == ("mix", True)


def test_each_alert_fires_for_its_fault_and_only_then(tmp_path):
    # conda-forge has no promtool, and installing Debian's would start a service.
    # With package lists of its own, apt needs neither root nor the machine's to be current.
    apt = ["apt-get", "-qq", "-o", f"Dir::State::Lists={tmp_path}", "-o", f"Dir::Cache={tmp_path}"]
    run(*apt, "update")
    run(*apt, "download", "prometheus", cwd=tmp_path)
    run("dpkg-deb", "--extract", *tmp_path.glob("*.deb"), tmp_path)
    checks = ROOT / "tests/deploy/alerts.yml"
    assert "SUCCESS" in run(tmp_path / "usr/bin/promtool", "test", "rules", checks)


def test_the_mounted_files_exist(services):
    volumes = [volume for service in services.values() for volume in service["volumes"]]
    sources = [volume["source"] for volume in volumes if volume["type"] == "bind"]
    assert sources and all((DEPLOY / source).exists() for source in sources)


def test_every_variable_is_one_that_the_programs_read(services):
    programs = [BUILD / "bin/tensorops", BUILD / "bin/tensorops-server"]
    known = set(re.findall(r"TENSOROPS_\w+", "".join(run(path, "--help") for path in programs)))
    files = [ROOT / "Dockerfile", DEPLOY / "entrypoint.sh", DEPLOY / "debian/tensorops.service"]
    used = set(re.findall(r"TENSOROPS_\w+", "".join(file.read_text() for file in files)))
    assert {*used, *services["server"]["environment"], *services["bench"]["environment"]} <= known


def test_the_health_check_passes_with_the_manuals_client_certificates(tmp_path):
    page = "docs/deployment.md"
    (recipe,) = blocks_of(page, "yaml", "Client certificates with Compose")
    (tmp_path / "tls.yaml").write_text(recipe)
    keys = blocks_of(page, "sh", "Tokens and TLS")[0]
    run_script(keys + keys.replace("server.", "client."), tmp_path)
    given = configured(tmp_path / "tls.yaml")["server"]["environment"]
    settings = {name: value.replace("/tls/", f"{tmp_path}/") for name, value in given.items()}
    environment = shell_environment(**settings, TENSOROPS_SERVER_DATA_DIR=str(tmp_path / "data"))
    with serving(DEPLOY / "entrypoint.sh", env=environment) as address:
        assert (
            run("tensorops", "health", env=environment | {"TENSOROPS_ADDRESS": address})
            == "SERVING"
        )


def test_every_panel_and_alert_has_data_from_a_loaded_server(tmp_path):
    def load():
        bench = ["bench", "mix", "--durable", "--rows", "1000", "--duration", "500ms"]
        run(BUILD / "bin/tensorops", "--address", server.address, *bench)
        with pytest.raises(Refused):
            server.client().download("@missing")

    config = (DEPLOY / "prometheus/prometheus.yml").read_text()
    with (
        Server(tmp_path / "server", "--checkpoint-size", "64KiB", metrics="127.0.0.1:0") as server,
        prometheus(tmp_path, config.replace("server:9464", server.metrics_address())) as call,
    ):
        check_panels_and_alerts(call, load)
