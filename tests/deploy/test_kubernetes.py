"""The Helm chart, installed through a real API server. Its pods' commands run as processes."""

import json
import re
import subprocess

import pytest
from cluster import Cluster, Node, control_plane
from deployed import BUILD, DEPLOY, check_main_job, gathered, run, wait_for
from monitoring import check_panels_and_alerts, prometheus

from support.pages import blocks_of

CHART = ["tensorops", DEPLOY / "helm", "--set=image=localhost/tensorops"]
PAGE = "docs/kubernetes.md"
GATEWAYS = 2


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster.config


@pytest.fixture
def cluster(config, tmp_path):
    """In a new namespace, which admits only pods of the strictest security standard."""
    cluster = Cluster(config, re.sub("[^a-z0-9]", "", tmp_path.name))
    cluster.run("kubectl", "create", "namespace", cluster.namespace)
    standard = "pod-security.kubernetes.io/enforce=restricted"
    cluster.run("kubectl", "label", "namespace", cluster.namespace, standard)
    cluster.run("kubectl", "config", "set-context", "--current")
    yield cluster
    cluster.run("helm", "uninstall", "tensorops", "--ignore-not-found")


@pytest.fixture
def node(cluster, tmp_path):
    return Node(cluster, tmp_path)


def client(node, gateway=0):
    """The command line of a user, who has the token and reaches a pod of the Service."""
    token = node.cluster.secret("tensorops-token")["token"].decode()
    address = node.behind("tensorops")[gateway]
    return [BUILD / "bin/tensorops", "--address", address, "--token", token]


def error_of(*command):
    return subprocess.run(command, capture_output=True, text=True).stderr


def run_page(node, heading):
    """Runs a section's commands. A gateway's own address stands in for the forwarded port."""
    script = "".join(blocks_of(PAGE, "sh", heading))
    environment = node.cluster.environment | {"IMAGE": "localhost/tensorops"}
    if node.pods:
        _, _, environment["TENSOROPS_ADDRESS"], _, environment["TENSOROPS_TOKEN"] = client(node)
    if not (node.folder / "deploy").exists():
        (node.folder / "deploy").symlink_to(DEPLOY)
    return run("bash", "-ec", script, cwd=node.folder, env=environment)


def test_the_chart_has_the_projects_version_and_refuses_mistakes(cluster):
    cluster.run("helm", "lint", "--strict", *CHART[1:])
    version = run(BUILD / "bin/tensorops", "--version").split()[-1]
    assert f"version: {version}\n" in (DEPLOY / "helm/Chart.yaml").read_text()
    for mistake, cause in {
        "image=": "Build the Dockerfile",
        "shards.count=0": "/shards/count",
        "shards.replicas=4": "replicas",
        "shards.memory=4GB": "/shards/memory",
        "gateways.serviceType=LoadBalancer": "clear text",
    }.items():
        assert cause in cluster.error("helm", "install", *CHART, f"--set={mistake}")


def test_tensors_and_the_token_outlast_an_upgrade_and_a_new_installation(cluster, node):
    run_page(node, "Install")
    with node.running(3 + GATEWAYS):
        assert "result: f32[2, 64]" in run_page(node, "Connect")
        check_main_job(*client(node))
        assert gathered(*client(node, gateway=1)) == [3, 0]
        for shard in node.named("shard"):
            assert ", 64]" in run("tensorops", "ls", env=node.environment(shard))
        for address in node.behind("tensorops") + node.behind("tensorops-shard"):
            assert "UNAUTHENTICATED" in error_of(
                BUILD / "bin/tensorops", "--address", address, "ls"
            )
    token = cluster.secret("tensorops-token")

    cluster.run("helm", "upgrade", *CHART, "--set=shards.memory=5Gi")
    assert cluster.secret("tensorops-token") == token
    cluster.run("helm", "uninstall", "tensorops")
    cluster.pods(0)
    cluster.run("helm", "install", *CHART)
    assert cluster.secret("tensorops-token") == token
    with node.running(3 + GATEWAYS):
        assert gathered(*client(node)) == [3, 0]


def test_the_shard_count_changes_only_by_backup_and_restore(cluster, node):
    cluster.run("helm", "install", *CHART)
    four = [*CHART, "--set=shards.count=4"]
    assert "split over 3 shards" in cluster.error("helm", "upgrade", *four)
    # Tools that render the chart with no cluster at hand are stopped by the API server.
    rendered = cluster.run("helm", "template", *four, "--show-only=templates/shards.yaml")
    assert "Forbidden" in cluster.error("kubectl", "apply", "--filename=-", input=rendered)

    with node.running(3 + GATEWAYS):
        check_main_job(*client(node))
        run_page(node, "Back up")
    node.pods = {}
    run_page(node, "Install anew")
    with node.running(4 + GATEWAYS):
        run_page(node, "Restore")
        assert gathered(*client(node)) == [3, 0]
    assert len(cluster.get("pvc")["items"]) == 3 + 4


def test_a_drain_takes_one_shard_at_a_time(cluster, node):
    cluster.run("helm", "install", *CHART)

    def refusal_to_evict(pod):
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
        path = f"/api/v1/namespaces/{cluster.namespace}/pods/{pod}/eviction"
        return cluster.error("kubectl", "create", "--raw", path, "-f-", input=json.dumps(eviction))

    with node.running(3 + GATEWAYS):
        first, second, _ = node.named("shard")
        wait_for(lambda: not refusal_to_evict(first), "the first eviction")
        assert "disruption budget" in refusal_to_evict(second)


def test_tls_and_a_token_file_of_the_users(cluster, node):
    name = f"tensorops.{cluster.namespace}.svc"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
    command += f" -subj /CN=test -addext subjectAltName=DNS:{name} -keyout tls.key -out tls.crt"
    run(*command.split(), cwd=node.folder)
    (node.folder / "ca.crt").symlink_to("tls.crt")
    (node.folder / "tokens").write_text(f"read-only {'r' * 32}\nread-write {'w' * 32}\n")
    cluster.run("helm", "install", *CHART)
    run_page(node, "TLS and your own tokens")
    # With no node to end them, the old pods would hold up the new ones.
    cluster.run("kubectl", "delete", "replicasets,pods", "--all")
    with node.running(3 + GATEWAYS):
        cli = [BUILD / "bin/tensorops", "--address", node.behind("tensorops")[0]]
        assert "UNAVAILABLE" in error_of(*cli, "health")
        cli += ["--tls-ca", node.folder / "ca.crt", "--tls-server-name", name]
        check_main_job(*cli, "--token", "w" * 32)
        assert gathered(*cli, "--token", "r" * 32) == [3, 0]
        assert "PERMISSION_DENIED" in error_of(*cli, "--token", "r" * 32, "rm", "table")


def test_prometheus_finds_every_pod_and_every_panel_and_alert_has_data(cluster, node, config):
    cluster.run("helm", "install", *CHART, '--set-json=shards.args=["--checkpoint-size=64KiB"]')
    outside = f"- role: pod\n        kubeconfig_file: {config}\n"
    outside += f"        namespaces: {{names: [{cluster.namespace}]}}\n"
    scrape = (DEPLOY / "prometheus/kubernetes.yml").read_text().replace("- role: pod\n", outside)
    with node.running(3 + GATEWAYS), prometheus(node.folder, scrape) as call:
        cli = client(node)

        def load():
            run(*cli, "bench", "push", "--durable", "--rows", "1000", "--duration", "500ms")
            assert "NOT_FOUND" in error_of(*cli, "download", "missing")

        def scraped():
            return {up["metric"]["instance"] for up in call("query", query="up == 1")["result"]}

        pods = {f"{cluster.namespace}/{name}" for name in node.pods}
        wait_for(lambda: scraped() == pods, "a scrape of every pod")
        check_panels_and_alerts(call, load)
