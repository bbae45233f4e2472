"""Calls to a Kubernetes API server."""

import re
from pathlib import Path
from typing import Any

import requests

from quartermaster.enforcement.backend import BackendError
from quartermaster.model.delivery.enforcement import KubernetesSetup

_CALL_SECONDS = 10

Json = dict[str, Any]


class Outdated(BackendError):
    """The object was changed, made or deleted since it was read."""


class Forbidden(BackendError):
    """The service account lacks a right."""


class Api:
    def __init__(self, setup: KubernetesSetup, timeout: float = _CALL_SECONDS) -> None:
        self.setup, self._timeout = setup, timeout
        # The calls of a pass share one connection.
        self._session = requests.Session()
        # Or a .netrc file would replace the token.
        self._session.trust_env = False

    def items(self, path: str) -> list[Json]:
        return list(self.call("GET", path)["items"])

    def call(self, method: str, path: str, body: Json | None = None) -> Json:
        server = self.setup.server.rstrip("/")
        try:
            reply = self._session.request(
                method,
                f"{server}/api/v1/{path}",
                json=body,
                headers={"Authorization": f"Bearer {self._token()}"},
                verify=self.setup.ca_file or True,
                timeout=self._timeout,
                allow_redirects=False,
            )
            answer = reply.json()
        except requests.exceptions.SSLError as error:
            raise BackendError(f"Cannot trust {server}; check ca_file. {error}") from None
        except requests.JSONDecodeError:
            answer = None
        except OSError as error:
            raise BackendError(f"Cannot reach {server}: {error}") from None
        if not isinstance(answer, dict) or "kind" not in answer:
            raise BackendError(
                f"{server} does not answer as Kubernetes does (HTTP {reply.status_code})."
            )
        if not reply.ok:
            is_gone = reply.status_code == 404 and method in ("PUT", "DELETE")
            problem = (
                f"Kubernetes refused {method} {path.partition('?')[0]}: {answer.get('message')}"
            )
            if reply.status_code == 409 or is_gone:
                raise Outdated(problem)
            raise Forbidden(problem) if reply.status_code == 403 else BackendError(problem)
        return answer

    def _token(self) -> str:
        """Read the bearer token. Done for each call, as tokens are rotated."""
        path = self.setup.token_file
        try:
            token = Path(path).read_text(encoding="utf-8-sig", errors="replace").strip()
        except OSError as error:
            raise BackendError(f"Cannot read the token_file {path}: {error.strerror}.") from None
        if not re.fullmatch("[!-~]+", token):
            raise BackendError(f"The token_file {path} must hold one token, as plain text.")
        return token
