"""A Kubernetes control plane on loopback, and a stand-in node that runs its pods' commands."""

import base64
import contextlib
import json
import os
import random
import re
import secrets
import subprocess

from deployed import BUILD, TOOLS, daemon, free_port, run, wait_for

CONTROLLERS = "statefulset,deployment,replicaset,serviceaccount,disruption,garbagecollector"


class Cluster:
    """Its tools know only this cluster, and work in one namespace."""

    def __init__(self, config, namespace="default"):
        self.config, self.namespace = config, namespace
        self.environment = {
            "PATH": f"{TOOLS}:{BUILD / 'bin'}:{os.defpath}",
            "HOME": str(config.parent),
            "KUBECONFIG": str(config),
        }

    def _command(self, tool, arguments):
        return [TOOLS / tool, "--namespace", self.namespace, *arguments]

    def run(self, tool, *arguments, **options):
        return run(*self._command(tool, arguments), env=self.environment, **options)

    def error(self, tool, *arguments, **options):
        """Why the command failed, or None if it did not."""
        command = self._command(tool, arguments)
        result = subprocess.run(
            command, env=self.environment, capture_output=True, text=True, **options
        )
        return result.stderr if result.returncode else None

    def get(self, *what):
        return json.loads(self.run("kubectl", "get", *what, "--output=json"))

    def secret(self, name):
        return {k: base64.b64decode(v) for k, v in self.get("secret", name)["data"].items()}

    def pods(self, count):
        wait_for(lambda: len(self.get("pods")["items"]) == count, f"{count} pods")
        return self.get("pods")["items"]


@contextlib.contextmanager
def control_plane(folder):
    """etcd, the API server and the controllers that make pods. Nothing schedules or runs them."""
    store, peer, api = (f"127.0.0.1:{free_port()}" for _ in range(3))
    token = secrets.token_hex()
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    run("openssl", "genrsa", "-out", folder / "accounts.key")
    server = {"server": f"https://{api}", "certificate-authority": f"{folder}/apiserver.crt"}
    config = {
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    cluster = Cluster(folder / "kubeconfig")
    cluster.config.write_text(json.dumps(config))
    with contextlib.ExitStack() as stack:

        def start(program, flags):
            command = [TOOLS / program, *flags.split()]
            stack.enter_context(daemon(folder, *command, env=cluster.environment))

        start(
            "etcd",
            f"""--listen-client-urls=http://{store} --advertise-client-urls=http://{store}
            --listen-peer-urls=http://{peer} --initial-advertise-peer-urls=http://{peer}
            --initial-cluster=default=http://{peer}""",
        )
        start(
            "kube-apiserver",
            f"""--bind-address=127.0.0.1 --advertise-address=127.0.0.1
            --endpoint-reconciler-type=none --secure-port={api.split(":")[1]} --cert-dir=.
            --etcd-servers=http://{store} --service-cluster-ip-range=10.0.0.0/24
            --token-auth-file=tokens.csv --authorization-mode=RBAC --service-account-issuer=test
            --service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key
            --disable-admission-plugins=StorageObjectInUseProtection""",
        )
        wait_for(lambda: not cluster.error("kubectl", "get", "--raw=/readyz"), "the API server")
        start(
            "kube-controller-manager",
            f"""--kubeconfig=kubeconfig --secure-port=0 --leader-elect=false
            --controllers={CONTROLLERS}""",
        )
        yield cluster


class Node:
    """Runs each pod's own command as a process, with two things replaced in its arguments and
    variables: mount paths by folders, and addresses by ones on loopback. Claims outlast pods."""

    def __init__(self, cluster, folder):
        self.cluster, self.folder = cluster, folder
        self.pods = {}
        self._network = f"127.{random.randrange(1, 255)}.{random.randrange(256)}"

    def ip_of(self, name):
        return f"{self._network}.{1 + list(self.pods).index(name)}"

    @contextlib.contextmanager
    def running(self, count):
        self.pods = {pod["metadata"]["name"]: pod for pod in self.cluster.pods(count)}
        self._replacements = {name: self._mounts(name) | self._hosts(name) for name in self.pods}
        with contextlib.ExitStack() as stack:
            for name in self.pods:
                container = self._container(name)
                command = self._translated(name, container["command"] + container["args"])
                folder, environment = self.folder / name, self.environment(name)
                log = stack.enter_context(daemon(folder, *command, env=environment))
                wait_for(lambda log=log: "listening on" in log.read_text(), name)
                self._probe(name)
            yield self

    def named(self, component):
        return [name for name in self.pods if self._container(name)["name"] == component]

    def environment(self, name):
        """That of `kubectl exec` in the pod."""
        variables = {entry["name"]: entry["value"] for entry in self._container(name)["env"]}
        values = self._translated(name, variables.values())
        return {
            "PATH": self.cluster.environment["PATH"],
            **dict(zip(variables, values, strict=True)),
        }

    def _container(self, name):
        (container,) = self.pods[name]["spec"]["containers"]
        return container

    def _translated(self, name, words):
        replacements = self._replacements[name]
        pattern = "|".join(map(re.escape, replacements))
        return [re.sub(pattern, lambda found: replacements[found[0]], word) for word in words]

    def _mounts(self, name):
        volumes = {volume["name"]: volume for volume in self.pods[name]["spec"]["volumes"]}
        folders = {}
        (self.folder / name).mkdir(exist_ok=True)
        for mount in self._container(name)["volumeMounts"]:
            volume = volumes[mount["name"]]
            if "secret" in volume:
                folder = self.folder / name / volume["name"]
                files = self.cluster.secret(volume["secret"]["secretName"])
            else:
                claim = self.cluster.get("pvc", volume["persistentVolumeClaim"]["claimName"])
                folder, files = self.folder / claim["metadata"]["uid"], {}
            folder.mkdir(exist_ok=True)
            for file, content in files.items():
                (folder / file).write_bytes(content)
            folders[mount["mountPath"]] = str(folder)
        return folders

    def _hosts(self, name):
        """The pod's own address, and the names that a cluster's DNS gives to the pods."""
        hosts = dict.fromkeys(["0.0.0.0", "127.0.0.1"], self.ip_of(name))
        for service in self.cluster.get("services")["items"]:
            domain = f"{service['metadata']['name']}.{self.cluster.namespace}.svc.cluster.local"
            for other in self._selected(service) if service["spec"]["clusterIP"] == "None" else []:
                spec = self.pods[other]["spec"]
                if spec.get("subdomain") == service["metadata"]["name"]:
                    # A gateway does not take this spelling for loopback, so it guards its token.
                    hosts[f"{spec['hostname']}.{domain}"] = f"ipv4:{self.ip_of(other)}"
        return hosts

    def _selected(self, service):
        selector = service["spec"]["selector"].items()
        return [
            name for name, pod in self.pods.items() if selector <= pod["metadata"]["labels"].items()
        ]

    def behind(self, service_name):
        """The addresses that a Service sends connections to."""
        service = self.cluster.get("service", service_name)
        (port,) = service["spec"]["ports"]
        return [
            f"{self.ip_of(name)}:{offered['containerPort']}"
            for name in self._selected(service)
            for offered in self._container(name)["ports"]
            if offered["name"] == port["targetPort"]
        ]

    def _probe(self, name):
        """Runs the pod's probes, and then reports it ready."""
        for kind in "startupProbe", "readinessProbe", "livenessProbe":
            probe = self._container(name)[kind]
            if "grpc" in probe:
                address = f"{self.ip_of(name)}:{probe['grpc']['port']}"
                run(BUILD / "bin/tensorops", "health", "--address", address, env={})
            else:
                run(*probe["exec"]["command"], env=self.environment(name))
        status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        status |= {"podIP": self.ip_of(name), "podIPs": [{"ip": self.ip_of(name)}]}
        patch = ["--subresource=status", "--type=merge", "--patch", json.dumps({"status": status})]
        self.cluster.run("kubectl", "patch", "pod", name, *patch)
