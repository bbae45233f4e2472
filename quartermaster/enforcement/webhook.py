"""A back end of the operator's own, called with JSON that is signed as Standard Webhooks says."""

import base64
import hmac
import json
import secrets
import time
from collections import defaultdict
from datetime import datetime
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from quartermaster.enforcement.backend import ActualState, BackendError
from quartermaster.enforcement.http_calls import first_fault, post
from quartermaster.model.delivery.bursts import Headroom, Reading, split_reading
from quartermaster.model.delivery.enforcement import Allotment, WebhookSetup
from quartermaster.model.errors import InvalidSite
from quartermaster.model.pools import Pool
from quartermaster.model.site_rules import is_http_url
from quartermaster.model.time.text import format_time

# For a whole call, however slowly the answer trickles in.
CALL_SECONDS = 10.0
_ANSWER_BYTES = 16 * 2**20
_QUOTED_BYTES = 200
_SECRET_PREFIX = b"whsec_"
_KEY_BYTES = range(24, 65)
# These change with no new call, so a receiver's copy would go stale.
_NOT_SENT = ("floor", "peak", "limit", "each")

_Amount = Annotated[float, Field(ge=0, allow_inf_nan=False, strict=True)]
_Answer = TypeVar("_Answer", bound=BaseModel)


class _Reported(BaseModel):
    name: Annotated[str, Field(pattern=r"^qm-[0-9a-f]{1,37}$")]
    amount: _Amount
    # Compared only if the receiver gives them.
    identity: str = ""
    end: AwareDatetime | None = None
    members: frozenset[str] | None = None

    def matches(self, allotment: Allotment | None) -> bool:
        if allotment is None:
            return True
        members = allotment.members
        if members is not None and self.members not in (None, frozenset(members)):
            return False
        given = self.model_fields_set & {"identity", "end"}
        return all(getattr(self, f) == getattr(allotment, f) for f in given)


class _Report(BaseModel):
    allotments: list[_Reported]


class _AllotmentDemand(_Reported):
    demand: _Amount | None = None


class _Demand(BaseModel):
    allotments: list[_AllotmentDemand]
    # By identity, the total over all of a tenant's parts.
    demand: dict[str, _Amount] | None = None


class Webhook:
    def __init__(self, pool: Pool, setup: WebhookSetup) -> None:
        self._pool, self._secret_file = pool.name, Path(setup.secret_file)
        self._url, self._last_report = setup.url, b""
        if not is_http_url(setup.url):
            raise InvalidSite(
                f'Pool "{pool.name}": the webhook\'s url is not valid. Write it like '
                "https://host/path, with no user or password in it."
            )

    def report(self, known: list[Allotment], now: datetime) -> dict[str, ActualState]:
        _, self._last_report = self._call("allotments.report", {}, now)
        reported = self._read(_Report).allotments
        by_name = {allotment.name: allotment for allotment in known}
        return {r.name: ActualState(r.amount, r.matches(by_name.get(r.name))) for r in reported}

    def demand(self, running: list[Allotment], now: datetime) -> dict[str, Reading]:
        """Read the demand in the last report. An allotment's own goes before its tenant's."""
        report = self._read(_Demand)
        amounts = {each.name: each.amount for each in report.allotments}
        stated = {each.name: each.demand for each in report.allotments if each.demand is not None}
        totals, wanted = dict(report.demand or {}), {}
        unstated = defaultdict[str, list[Allotment]](list)
        for allotment in running:
            if allotment.name in stated:
                wanted[allotment.name] = stated[allotment.name]
                if allotment.identity in totals:
                    totals[allotment.identity] -= stated[allotment.name]
            elif allotment.identity in totals:
                unstated[allotment.identity].append(allotment)
        for identity, parts in unstated.items():
            bounds = [(p.floor, p.peak if p.assured is None else p.assured) for p in parts]
            shares = split_reading(Reading(max(totals[identity], 0)), bounds)
            wanted |= {part.name: share.demand for part, share in zip(parts, shares, strict=True)}
        return {
            name: Reading(used := min(demand, amounts.get(name, 0)), demand - used)
            for name, demand in wanted.items()
        }

    def keep_headroom(
        self, allotments: list[Allotment], headroom: list[Headroom], now: datetime
    ) -> None:
        """A webhook has no headroom: each burst is provided as a larger amount."""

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

    def _read(self, shape: type[_Answer]) -> _Answer:
        try:
            return shape.model_validate_json(self._last_report)
        except ValidationError as error:
            raise BackendError(f"The webhook's report is wrong in {first_fault(error)}.") from None

    def _call(self, event: str, data: dict[str, object], now: datetime) -> tuple[int, bytes]:
        message = {
            "type": event,
            "timestamp": format_time(now),
            "data": {"pool": self._pool} | data,
        }
        body = json.dumps(message).encode()
        headers = _signed(read_keys(self._secret_file), body)
        try:
            status, answer = post(
                self._url, body, headers, seconds=CALL_SECONDS, most_bytes=_ANSWER_BYTES
            )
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


def _described(allotment: Allotment) -> dict[str, object]:
    fields = {name: v for name, v in vars(allotment).items() if name not in _NOT_SENT}
    if allotment.members is None:
        del fields["members"]
    return fields | {
        "start": format_time(allotment.start),
        "end": allotment.end and format_time(allotment.end),
        "dimensions": {
            name: {"amount": size.value, "units": size.units}
            for name, size in allotment.dimensions.items()
        },
    }
