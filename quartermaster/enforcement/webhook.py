"""A back end of the operator's own, called with JSON that is signed as Standard Webhooks says."""

import base64
import hmac
import json
import secrets
import socket
import threading
import time
from contextlib import closing, suppress
from datetime import datetime
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit, urlunsplit

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from quartermaster.enforcement.backend import ActualState, BackendError
from quartermaster.model.delivery.bursts import Headroom, Reading
from quartermaster.model.delivery.enforcement import Allotment, WebhookSetup
from quartermaster.model.errors import InvalidSite
from quartermaster.model.pools import Pool
from quartermaster.model.time.text import format_time

# For a whole call, however slowly the answer trickles in.
CALL_SECONDS = 10.0
_ANSWER_BYTES = 16 * 2**20
_QUOTED_BYTES = 200
_SECRET_PREFIX = b"whsec_"
_KEY_BYTES = range(24, 65)


class _Reported(BaseModel):
    name: Annotated[str, Field(pattern=r"^qm-[0-9a-f]{1,37}$")]
    amount: Annotated[float, Field(ge=0, allow_inf_nan=False, strict=True)]
    # Compared only if the receiver gives them.
    identity: str = ""
    end: AwareDatetime | None = None

    def matches(self, allotment: Allotment | None) -> bool:
        given = self.model_fields_set & {"identity", "end"}
        return not allotment or all(getattr(self, f) == getattr(allotment, f) for f in given)


class _Report(BaseModel):
    allotments: list[_Reported]


class Webhook:
    def __init__(self, pool: Pool, setup: WebhookSetup) -> None:
        self._pool, self._secret_file = pool.name, Path(setup.secret_file)
        try:
            self._url = urlsplit(setup.url)
            usual_port = {"http": 80, "https": 443}[self._url.scheme]
            self._port = self._url.port or usual_port
            plain = setup.url.isascii() and setup.url.isprintable() and " " not in setup.url
        except (ValueError, KeyError):
            plain = False
        if not plain or not self._url.hostname or "@" in self._url.netloc:
            raise InvalidSite(
                f'Pool "{pool.name}": the webhook\'s url is not valid. Write it like '
                "https://host/path, with no user or password in it."
            )

    def report(self, known: list[Allotment], now: datetime) -> dict[str, ActualState]:
        _, answer = self._call("allotments.report", {}, now)
        try:
            reported = _Report.model_validate_json(answer).allotments
        except ValidationError as error:
            fault = error.errors()[0]
            place = ".".join(map(str, fault["loc"])) or "the body"
            raise BackendError(
                f"The webhook's report is wrong in {place}: {fault['msg']}."
            ) from None
        by_name = {allotment.name: allotment for allotment in known}
        return {r.name: ActualState(r.amount, r.matches(by_name.get(r.name))) for r in reported}

    def demand(self, running: list[Allotment], now: datetime) -> dict[str, Reading]:
        return {}

    def keep_headroom(
        self, allotments: list[Allotment], headroom: list[Headroom], now: datetime
    ) -> None:
        """Nothing to do."""

    def provide(self, allotment: Allotment, now: datetime) -> None:
        self._call("allotment.provide", _described(allotment), now)

    def withdraw(self, name: str, now: datetime) -> bool:
        return self._call("allotment.withdraw", {"name": name}, now)[0] != HTTPStatus.ACCEPTED

    def clean_up(self, allotment: Allotment, now: datetime) -> bool:
        if self._call("allotment.clean_up", _described(allotment), now)[0] == HTTPStatus.ACCEPTED:
            raise BackendError(
                "The webhook answered allotment.clean_up with 202, which only a withdrawal may."
            )
        return True

    def _call(self, event: str, data: dict[str, object], now: datetime) -> tuple[int, bytes]:
        message = {
            "type": event,
            "timestamp": format_time(now),
            "data": {"pool": self._pool} | data,
        }
        body = json.dumps(message).encode()
        try:
            status, answer = self._post(body, _signed(read_keys(self._secret_file), body))
        except TimeoutError:
            raise BackendError(f"The webhook did not answer within {CALL_SECONDS:g} s.") from None
        except (OSError, HTTPException, UnicodeError) as error:
            raise BackendError(f"The webhook cannot be reached: {error}.") from None
        if len(answer) > _ANSWER_BYTES:
            raise BackendError(f"The webhook's answer is past {_ANSWER_BYTES // 2**20} MiB.")
        if status not in range(200, 300):
            words = answer[:_QUOTED_BYTES].decode(errors="replace")
            raise BackendError(f"The webhook answered {event} with {status}. {words}")
        return status, answer

    def _post(self, body: bytes, headers: dict[str, str]) -> tuple[int, bytes]:
        """Post within the time limit, with http.client, which follows no redirect or proxy."""
        url, deadline = self._url, time.monotonic() + CALL_SECONDS
        kind = HTTPSConnection if url.scheme == "https" else HTTPConnection
        with closing(kind(url.hostname or "", self._port, timeout=CALL_SECONDS)) as connection:
            connection.connect()
            timer = threading.Timer(deadline - time.monotonic(), _hang_up, [connection.sock])
            timer.daemon = True
            timer.start()
            try:
                path = urlunsplit(("", "", url.path or "/", url.query, ""))
                connection.request("POST", path, body, headers)
                with connection.getresponse() as response:
                    return response.status, response.read(_ANSWER_BYTES + 1)
            finally:
                timer.cancel()
                if time.monotonic() >= deadline:
                    # Hanging up looks like the end of the answer.
                    raise TimeoutError


def read_keys(path: Path) -> list[bytes]:
    """Read the signing keys, one a line. Done for each call, so that they can be rotated."""
    try:
        lines = path.read_text(encoding="utf-8-sig").encode().split()
        keys = [base64.b64decode(s.removeprefix(_SECRET_PREFIX), validate=True) for s in lines]
    except OSError as error:
        raise BackendError(f"The secret file {path} cannot be read: {error.strerror}.") from None
    except ValueError:
        keys = []
    if not keys or any(len(key) not in _KEY_BYTES for key in keys):
        raise BackendError(
            f"The secret file {path} must hold whsec_ and 24 to 64 bytes in base64, as UTF-8. "
            'Make one with: echo "whsec_$(openssl rand -base64 32)"'
        )
    return keys


def _signed(keys: list[bytes], body: bytes) -> dict[str, str]:
    # The wall clock, since the receiver compares it with its own to refuse replays.
    id, timestamp = f"msg_{secrets.token_hex(16)}", str(int(time.time()))
    digests = (hmac.digest(key, f"{id}.{timestamp}.".encode() + body, "sha256") for key in keys)
    return {
        "content-type": "application/json",
        "webhook-id": id,
        "webhook-timestamp": timestamp,
        "webhook-signature": " ".join(f"v1,{base64.b64encode(d).decode()}" for d in digests),
    }


def _hang_up(connected: socket.socket) -> None:
    with suppress(OSError):
        connected.shutdown(socket.SHUT_RDWR)


def _described(allotment: Allotment) -> dict[str, object]:
    fields = {name: v for name, v in vars(allotment).items() if name not in ("limit", "each")}
    return fields | {
        "start": format_time(allotment.start),
        "end": allotment.end and format_time(allotment.end),
        "dimensions": {
            name: {"amount": size.value, "units": size.units}
            for name, size in allotment.dimensions.items()
        },
    }
