"""A real Prometheus on loopback."""

import json
import shutil
from contextlib import contextmanager

import pytest
import requests

from tests.support.daemons import daemon, free_ports, listens

needs_prometheus = pytest.mark.skipif(
    not (shutil.which("prometheus") and shutil.which("promtool")),
    reason="Prometheus is not installed (apt install prometheus).",
)


@contextmanager
def prometheus(folder, target, job, every, auth=None):
    """Yields its address. It scrapes the target's /metrics."""
    (port,), targets = free_ports(1), [{"targets": [target.removeprefix("http://")]}]
    scraping = {"job_name": job, "scrape_interval": every, "static_configs": targets}
    if auth:
        scraping["basic_auth"] = {"username": auth[0], "password": auth[1]}
    (folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": [scraping]}))
    url = f"http://127.0.0.1:{port}"
    command = [
        "prometheus",
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=samples",
        f"--web.listen-address=127.0.0.1:{port}",
    ]

    def is_ready():
        return listens(port) and requests.get(f"{url}/-/ready", timeout=60).ok

    with daemon(command, folder, is_ready):
        yield url


def values(url, query):
    """Fails unless Prometheus accepts the query."""
    answer = requests.get(f"{url}/api/v1/query", {"query": query}, timeout=60).json()
    assert answer["status"] == "success", answer
    return [float(each["value"][1]) for each in answer["data"]["result"]]
