"""The demo's back end: a webhook with no machines behind it, whose demand the demo sets."""

import base64
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any

from flask import Flask, request
from werkzeug.serving import WSGIRequestHandler, make_server

from quartermaster.model.delivery.enforcement import WebhookSetup


class _Quiet(WSGIRequestHandler):
    def log_request(self, *_: object) -> None:
        """A line for each poll would bury the demo's output."""


@contextmanager
def demo_back_end(demand: dict[str, float]) -> Iterator[WebhookSetup]:
    """Serve a webhook that reports `demand`, which is by the agreement's key."""
    app, allotments = Flask(__name__), dict[str, dict[str, Any]]()
    # Only the site knows this path, which stands in for checking signatures.
    path = f"/{secrets.token_hex(16)}"

    @app.post(path)
    def answer() -> dict[str, object]:
        event, data = request.get_json()["type"], request.get_json()["data"]
        if event == "allotment.provide":
            allotments[data["name"]] = data
        elif event == "allotment.withdraw":
            allotments.pop(data["name"], None)
        return {
            "allotments": [
                each | {"demand": demand.get(each["agreement"], 0)} for each in allotments.values()
            ]
        }

    server = make_server("127.0.0.1", 0, app, request_handler=_Quiet)
    Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    try:
        with TemporaryDirectory(prefix="quartermaster-") as folder:
            secret = Path(folder) / "webhook.secret"
            secret.write_bytes(b"whsec_" + base64.b64encode(secrets.token_bytes(32)))
            yield WebhookSetup(url=f"http://127.0.0.1:{server.port}{path}", secret_file=str(secret))
    finally:
        server.shutdown()
