"""A real Prometheus on loopback, with the shipped alert rules and the dashboard's queries."""

import contextlib
import json
import re
import urllib.parse
import urllib.request

from deployed import DEPLOY, TOOLS, daemon, free_port, wait_for


@contextlib.contextmanager
def prometheus(folder, config):
    """Gives a function that calls its API. `config` is changed only in pace."""
    (folder / "prometheus.yml").write_text(config.replace(": 5s", ": 500ms"))
    (folder / "alerts.yml").symlink_to(DEPLOY / "prometheus/alerts.yml")
    address = f"127.0.0.1:{free_port()}"
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def call(path, **parameters):
        url = f"http://{address}/api/v1/{path}?{urllib.parse.urlencode(parameters)}"
        with direct.open(url, timeout=30) as page:
            return json.load(page)["data"]

    with daemon(folder, TOOLS / "prometheus", f"--web.listen-address={address}") as log:
        wait_for(lambda: "Server is ready" in log.read_text(), "Prometheus")
        yield call


def check_panels_and_alerts(call, load):
    """Repeats `load` until every query has data. No alert may then be pending or firing."""
    panels = json.loads((DEPLOY / "grafana/dashboard.json").read_text())["panels"]
    (group,) = call("rules")["groups"]
    # Without its threshold, an alert must give a number.
    queries = [re.sub(r" [<>] [\d.]+$", "", rule["query"]) for rule in group["rules"]]
    queries += [target["expr"] for panel in panels for target in panel["targets"]]

    def has_data(query):
        return any(result["value"][1] != "NaN" for result in call("query", query=query)["result"])

    for _ in range(40):
        load()
        if not (queries := [query for query in queries if not has_data(query)]):
            break
    assert queries == []
    (group,) = call("rules")["groups"]
    assert {(rule["health"], rule["state"]) for rule in group["rules"]} == {("ok", "inactive")}
