"""Calls to a Kubernetes API server."""

import math
import re
import ssl
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry, create_urllib3_context

from quartermaster.enforcement.backend import BackendError
from quartermaster.model.delivery.enforcement import KubernetesSetup

_CALL_SECONDS = 10
# After a 429: the longest pause of our own choosing, and the longest that Retry-After gets.
_BACK_OFF_SECONDS, _RETRY_AFTER_SECONDS = 30, 300

Json = dict[str, Any]


class Outdated(BackendError):
    """The object was changed, made or deleted since it was read."""


class Forbidden(BackendError):
    """The service account lacks a right."""


class NotFound(BackendError):
    """There is no such object."""


class BadRequest(BackendError):
    """The call is malformed, as with a label selector that cannot be parsed."""


_ERRORS = {400: BadRequest, 403: Forbidden, 404: NotFound, 409: Outdated}


@dataclass(frozen=True)
class _Pause:
    seconds: float
    until: float


# By server, since its last answer was a 429. It holds for every pool and pass of this process.
_pauses: dict[str, _Pause] = {}


class _ClusterCaAdapter(HTTPAdapter):
    """Checks the chain and the name, but accepts a CA with no key usage, as many clusters have.

    Python refuses such a CA since 3.13.
    """

    def init_poolmanager(self, *args: Any, **options: Any) -> None:
        context = create_urllib3_context()
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        super().init_poolmanager(*args, ssl_context=context, **options)


class Api:
    def __init__(self, setup: KubernetesSetup, timeout: float = _CALL_SECONDS) -> None:
        self.setup, self._timeout = setup, timeout
        # The calls of a pass share one connection.
        self._session = requests.Session()
        # Or a .netrc file would replace the token.
        self._session.trust_env = False
        if setup.ca_file:
            self._session.mount("https://", _ClusterCaAdapter())

    def items(self, path: str) -> list[Json]:
        return list(self.call("GET", path)["items"])

    def call(self, method: str, path: str, body: Json | None = None) -> Json:
        """Call a path under /api/v1, or from the root if it starts with a slash."""
        server = self.setup.server.rstrip("/")
        if (pause := _pauses.get(server)) and monotonic() < pause.until:
            raise _busy(server, pause)
        try:
            reply = self._session.request(
                method,
                server + (path if path.startswith("/") else f"/api/v1/{path}"),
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
        if reply.status_code == 429:
            pause = _pauses[server] = _next_pause(pause, reply.headers.get("Retry-After", "0"))
            raise _busy(server, pause)
        _pauses.pop(server, None)
        if not isinstance(answer, dict) or answer.keys().isdisjoint({"kind", "gitVersion"}):
            raise BackendError(
                f"{server} does not answer as Kubernetes does (HTTP {reply.status_code})."
            )
        if not reply.ok:
            is_gone = reply.status_code == 404 and method in ("PUT", "DELETE")
            problem = (
                f"Kubernetes refused {method} {path.partition('?')[0]}: {answer.get('message')}"
            )
            raise (Outdated if is_gone else _ERRORS.get(reply.status_code, BackendError))(problem)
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


def _next_pause(last: _Pause | None, retry_after: str) -> _Pause:
    """Double the pause with each 429 in a row, and wait at least as long as the server asks."""
    seconds = min(2 * last.seconds, _BACK_OFF_SECONDS) if last else 1
    with suppress(InvalidHeader):
        seconds = max(seconds, min(Retry().parse_retry_after(retry_after), _RETRY_AFTER_SECONDS))
    return _Pause(seconds, monotonic() + seconds)


def _busy(server: str, pause: _Pause) -> BackendError:
    return BackendError(
        f"{server} has too many requests (HTTP 429), so calls pause for "
        f"{math.ceil(pause.seconds)} s."
    )
