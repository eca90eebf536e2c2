"""The Compose file as docker-compose reads it, and the monitoring files in a real Prometheus."""

import json
import re
import subprocess
import time
import urllib.parse
import urllib.request

import pytest
from deployed import BUILD, CACHE, ROOT, run

from support.server import Refused, Server

TOOLS = CACHE / "deploy" / "bin"
DEPLOY = ROOT / "deploy"


@pytest.fixture(scope="module")
def services():
    command = [TOOLS / "docker-compose", "-f", "deploy/compose.yaml", "--profile", "*", "config"]
    return json.loads(run(*command, "--format", "json", cwd=ROOT))["services"]


def test_every_service_is_confined_and_published_only_on_loopback(services):
    assert set(services) == {"server", "bench", "prometheus", "grafana"}
    for service in services.values():
        assert service["read_only"]
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))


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


def wait_for(condition, what):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.2)
    return result


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    data = tmp_path_factory.mktemp("server") / "data"
    with Server(data, "--checkpoint-size", "64KiB", metrics="127.0.0.1:0") as server:
        yield server


@pytest.fixture(scope="module")
def prometheus(server, tmp_path_factory):
    """Calls the API of a Prometheus with the shipped files, changed only in address and pace."""
    folder = tmp_path_factory.mktemp("prometheus")
    config = (DEPLOY / "prometheus/prometheus.yml").read_text()
    config = config.replace("server:9464", server.metrics_address()).replace(": 5s", ": 500ms")
    (folder / "prometheus.yml").write_text(config)
    (folder / "alerts.yml").symlink_to(DEPLOY / "prometheus/alerts.yml")
    log = folder / "log"
    with log.open("w") as stderr:
        command = [TOOLS / "prometheus", "--web.listen-address=127.0.0.1:0"]
        process = subprocess.Popen(command, cwd=folder, stderr=stderr)
    try:
        wait_for(lambda: "Server is ready" in log.read_text(), "Prometheus")
        port = listening_port(process.pid)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

        def call(path, **parameters):
            url = f"http://127.0.0.1:{port}/api/v1/{path}?{urllib.parse.urlencode(parameters)}"
            with direct.open(url, timeout=30) as page:
                return json.load(page)["data"]

        yield call
    finally:
        process.terminate()
        process.wait()


def listening_port(pid):
    """Prometheus 2 does not say which free port it took."""
    sockets = run("ss", "--listening", "--tcp", "--numeric", "--processes")
    return re.findall(rf"127\.0\.0\.1:(\d+) .*pid={pid},", sockets)[0]


def test_every_panel_and_alert_has_data_from_a_loaded_server(server, prometheus):
    panels = json.loads((DEPLOY / "grafana/dashboard.json").read_text())["panels"]
    (group,) = prometheus("rules")["groups"]
    # Without its threshold, an alert must give a number.
    queries = [re.sub(r" [<>] [\d.]+$", "", rule["query"]) for rule in group["rules"]]
    queries += [target["expr"] for panel in panels for target in panel["targets"]]

    def has_data(query):
        results = prometheus("query", query=query)["result"]
        return any(result["value"][1] != "NaN" for result in results)

    for _ in range(20):
        bench = ["bench", "mix", "--durable", "--rows", "1000", "--duration", "500ms"]
        run(BUILD / "bin/tensorops", "--address", server.address, *bench)
        with pytest.raises(Refused):
            server.client().download("@missing")
        if not (queries := [query for query in queries if not has_data(query)]):
            break
    assert queries == []
    (group,) = prometheus("rules")["groups"]
    assert {(rule["health"], rule["state"]) for rule in group["rules"]} == {("ok", "inactive")}
