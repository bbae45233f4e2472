"""A real Kubernetes control plane in a temporary folder, on loopback. No pod really runs."""

import json
import secrets
import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import requests
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.daemons import daemon, free_ports, listens
from tests.support.processes import eventually

EXAMPLES = Path(__file__).parents[2] / "examples"
_PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl")


@dataclass(frozen=True)
class RunningKubernetes:
    url: str
    folder: Path
    admin_token: str

    @property
    def ca_file(self):
        return str(self.folder / "apiserver.crt")

    @property
    def token_file(self):
        """Has only the rights of the manifest that is shipped."""
        return str(self.folder / "token")

    def request(self, method, path, body=None):
        """As the cluster's administrator."""
        headers = {"Authorization": f"Bearer {self.admin_token}"}
        if method == "PATCH":
            headers["Content-Type"] = "application/merge-patch+json"
        with requests.Session() as session:
            session.trust_env = False
            return session.request(
                method, self.url + path, json=body, headers=headers, verify=self.ca_file, timeout=30
            )

    def call(self, method, path, body=None):
        reply = self.request(method, f"/api/v1/{path}", body)
        assert reply.ok, reply.text
        return reply.json()

    def kubectl(self, *arguments):
        files = [f"--kubeconfig={self.folder}/kubeconfig", f"--cache-dir={self.folder}/cache"]
        done = subprocess.run(["kubectl", *files, *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def new_namespace(self, bound=True):
        name = f"tenant-{secrets.token_hex(4)}"
        self.call("POST", "namespaces", {"metadata": {"name": name}})
        if bound:
            self.kubectl(
                *("create", "rolebinding", "quartermaster", "--namespace", name),
                *("--clusterrole", "quartermaster-enforce"),
                *("--serviceaccount", "quartermaster:quartermaster"),
            )
        return name

    def quotas(self, namespace):
        return self.call("GET", f"namespaces/{namespace}/resourcequotas")["items"]

    def limits(self, namespace, key="requests.cpu"):
        return [quota["spec"]["hard"].get(key) for quota in self.quotas(namespace)]

    def pods(self, namespace):
        pods = self.call("GET", f"namespaces/{namespace}/pods")["items"]
        return [pod["metadata"]["name"] for pod in pods]

    def admits(self, namespace, name, spec=None, **requested):
        """Makes the pod, unless a quota forbids it."""
        eventually(lambda: all(map(_is_in_force, self.quotas(namespace))))
        reply = self.create_pod(namespace, name, spec, **requested)
        assert reply.ok or "exceeded quota" in reply.text, reply.text
        return reply.ok

    def create_pod(self, namespace, name, spec=None, query="", **requested):
        # A request for an extended resource, such as a GPU, needs an equal limit.
        limits = {name: count for name, count in requested.items() if "/" in name}
        resources = {"requests": requested, "limits": limits}
        container = {"name": "main", "image": "none", "resources": resources}
        pod = {"metadata": {"name": name}, "spec": {"containers": [container], **(spec or {})}}
        return self.request("POST", f"/api/v1/namespaces/{namespace}/pods{query}", pod)

    def add_node(self, name, labels=None, **capacity):
        status = {"capacity": {"pods": "110", "memory": "64Gi", **capacity}}
        about = {"name": name, "labels": labels}
        self.call("POST", "nodes", {"metadata": about, "status": status})
        # No kubelet will say that it is ready.
        self.call("PATCH", f"nodes/{name}", {"spec": {"taints": None}})

    def bound(self, namespace):
        """The pods that have a node, once those that were told to stop have gone."""
        names = []
        for pod in self.call("GET", "pods")["items"]:
            about = pod["metadata"]
            if "deletionTimestamp" in about:
                # As a kubelet does when a pod's containers have exited.
                path = f"/api/v1/namespaces/{about['namespace']}/pods/{about['name']}"
                self.request("DELETE", path, {"gracePeriodSeconds": 0})
            elif about["namespace"] == namespace and "nodeName" in pod["spec"]:
                names.append(about["name"])
        return names

    def remove_pods_and_nodes(self):
        for namespace in {
            pod["metadata"]["namespace"] for pod in self.call("GET", "pods")["items"]
        }:
            self.call("DELETE", f"namespaces/{namespace}/pods", {"gracePeriodSeconds": 0})
        self.call("DELETE", "nodes")

    def scheduler(self):
        """Runs kube-scheduler for the length of a `with`."""
        options = ["--kubeconfig=kubeconfig", "--leader-elect=false", "--secure-port=0"]
        return daemon(["kube-scheduler", *options], self.folder, lambda: True)


def _is_in_force(quota):
    status = quota.get("status", {})
    hard = quota["spec"]["hard"]
    return status.get("hard") == hard and status.get("used", {}).keys() == hard.keys()


@contextmanager
def running_kubernetes():
    for program in _PROGRAMS:
        if not shutil.which(program):
            pytest.skip(f"Kubernetes is not installed: {program} is not on PATH")
    with TemporaryDirectory(prefix="qm-kubernetes-") as name, ExitStack() as daemons:
        folder = Path(name)
        store_port, peer_port, port = free_ports(3)
        cluster = RunningKubernetes(f"https://127.0.0.1:{port}", folder, secrets.token_hex())
        _configure(cluster)
        store, peer = f"http://127.0.0.1:{store_port}", f"http://127.0.0.1:{peer_port}"
        etcd = [
            *("etcd", "--data-dir=etcd", "--unsafe-no-fsync", f"--initial-cluster=default={peer}"),
            *(f"--listen-client-urls={store}", f"--advertise-client-urls={store}"),
            *(f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}"),
        ]
        api_server = [
            *("kube-apiserver", f"--etcd-servers={store}", f"--cert-dir={folder}"),
            *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", f"--secure-port={port}"),
            *("--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24"),
            *("--token-auth-file=tokens.csv", "--authorization-mode=RBAC"),
            *("--service-account-key-file=key.pem", "--service-account-signing-key-file=key.pem"),
            f"--service-account-issuer={cluster.url}",
            "--disable-admission-plugins=ServiceAccount",
            "--feature-gates=MutatingAdmissionPolicy=true",
            "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
        ]
        # Without this controller no quota is enforced.
        manager = [
            *("kube-controller-manager", "--kubeconfig=kubeconfig", "--controllers=resourcequota"),
            *("--leader-elect=false", "--secure-port=0"),
        ]
        for command, is_ready in [
            (etcd, lambda: listens(store_port)),
            (api_server, lambda: listens(port) and _is_ready(cluster)),
            (manager, lambda: True),
        ]:
            daemons.enter_context(daemon(command, folder, is_ready))
        cluster.kubectl(
            "apply", "--validate=false", "--filename", EXAMPLES / "kubernetes-rbac.yaml"
        )
        token = cluster.kubectl("create", "token", "quartermaster", "--namespace=quartermaster")
        Path(cluster.token_file).write_text(token)
        yield cluster


def _is_ready(cluster):
    try:
        return cluster.request("GET", "/readyz").ok
    except OSError:
        return False


def _configure(cluster):
    key = ec.generate_private_key(ec.SECP256R1()).private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )
    (cluster.folder / "key.pem").write_bytes(key)
    (cluster.folder / "tokens.csv").write_text(f"{cluster.admin_token},admin,1,system:masters\n")
    server = {"server": cluster.url, "certificate-authority": cluster.ca_file}
    config = {
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "admin", "user": {"token": cluster.admin_token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
        "current-context": "test",
    }
    (cluster.folder / "kubeconfig").write_text(json.dumps(config))
