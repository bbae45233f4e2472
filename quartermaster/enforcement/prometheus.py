"""Run a meter's query at Prometheus's HTTP API."""

import base64
import ssl
import time
from contextlib import suppress
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from typing import Literal
from urllib.parse import urlencode

from pydantic import BaseModel, Field, ValidationError

from quartermaster.enforcement.http_calls import first_fault, post
from quartermaster.model.delivery.meters import MeterAnswer, MeterError, PrometheusMeter, Series

CALL_SECONDS = 10.0
_ANSWER_BYTES = 16 * 2**20
_QUERY_PATH = "/api/v1/query"
# How far the time of a result may be from this server's clock.
_SKEW_SECONDS = 60


class _Sample(BaseModel):
    metric: dict[str, str]
    # The time, and a number as text. "NaN" and "+Inf" are such numbers.
    value: tuple[float, float]


class _Vector(BaseModel):
    kind: Literal["vector"] = Field(alias="resultType")
    result: list[_Sample] = Field(fail_fast=True)


class _Success(BaseModel):
    status: Literal["success"]
    data: _Vector
    warnings: list[str] | None = None


class _Failure(BaseModel):
    status: Literal["error"]
    error: str


def query(meter: PrometheusMeter) -> MeterAnswer:
    """Return the series that the query gives now, or raise MeterError."""
    try:
        answer = _Success.model_validate_json(_call(meter))
    except ValidationError as error:
        fault = error.errors()[0]
        if fault["type"] == "json_invalid":
            raise MeterError(
                "The answer is not JSON. Check that the url is Prometheus's."
            ) from None
        if fault["loc"] == ("data", "resultType"):
            raise MeterError(
                "The query must give an instant vector, like sum by (tenant) (cores_in_use)."
            ) from None
        raise MeterError(
            f"The answer is not Prometheus's; check the url. It is wrong in {first_fault(error)}."
        ) from None
    # The wall clock, since Prometheus dates a result by its own.
    now, samples = time.time(), answer.data.result
    if not all(abs(sample.value[0] - now) <= _SKEW_SECONDS for sample in samples):
        raise MeterError(
            f"The answer's time is over {_SKEW_SECONDS} s from this server's. Check both clocks, "
            "and any cache in between."
        )
    return MeterAnswer([Series(s.metric, s.value[1]) for s in samples], not answer.warnings)


def _call(meter: PrometheusMeter) -> bytes:
    url = meter.url.rstrip("/").removesuffix(_QUERY_PATH) + _QUERY_PATH
    form = urlencode({"query": meter.query, "timeout": f"{CALL_SECONDS:g}"}).encode()
    headers = {"Content-Type": "application/x-www-form-urlencoded", **_authorization(meter)}
    try:
        tls = ssl.create_default_context(cafile=meter.ca_file) if meter.ca_file else None
    except OSError as error:
        raise MeterError(f"The CA file {meter.ca_file} cannot be used: {error.strerror}.") from None
    try:
        status, body = post(
            url, form, headers, seconds=CALL_SECONDS, most_bytes=_ANSWER_BYTES, tls=tls
        )
    except TimeoutError:
        raise MeterError(f"The meter did not answer within {CALL_SECONDS:g} s.") from None
    except (OSError, HTTPException, UnicodeError) as error:
        raise MeterError(f"The meter cannot be reached: {error}.") from None
    if len(body) > _ANSWER_BYTES:
        raise MeterError(
            f"The answer is past {_ANSWER_BYTES // 2**20} MiB. Sum the series in the query."
        )
    if status != HTTPStatus.OK:
        raise MeterError(f"The meter answered with {status}. {_reason(status, body)}")
    return body


def _reason(status: int, body: bytes) -> str:
    """Quote only Prometheus's own errors. A proxy's page can repeat the request's headers."""
    with suppress(ValidationError):
        return _Failure.model_validate_json(body).error
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        return "Check token_file, or user and password_file."
    return "Redirects are not followed; check the url." if status in range(300, 400) else ""


def _authorization(meter: PrometheusMeter) -> dict[str, str]:
    """Read the secret for each call, so that it can be rotated."""
    if (path := meter.token_file or meter.password_file) is None:
        return {}
    try:
        secret = Path(path).read_text(encoding="utf-8-sig").strip("\n")
    except OSError as error:
        raise MeterError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise MeterError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    if not (secret.strip() and secret.isprintable() and (meter.user or secret.isascii())):
        raise MeterError(f"{path} must hold only the token or the password, on one line.")
    if meter.token_file:
        return {"Authorization": f"Bearer {secret.strip()}"}
    pair = base64.b64encode(f"{meter.user}:{secret}".encode()).decode()
    return {"Authorization": f"Basic {pair}"}
