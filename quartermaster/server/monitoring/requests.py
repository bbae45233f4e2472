"""Log and count each request."""

import logging
import re
import secrets
import time
from collections.abc import Callable

from werkzeug import Request, Response

from quartermaster.model.log_events import LogEvent
from quartermaster.server.monitoring.logs import request_id
from quartermaster.server.monitoring.metrics import Metrics
from quartermaster.server.monitoring.probes import PROBE_PATHS
from quartermaster.services.capacity.refusals import collecting_refusals

log = logging.getLogger(__name__)

# Keys of the WSGI environ, which handlers set once they know the value. Never to a client's text.
OPERATION, ARRIVED = "quartermaster.operation", "quartermaster.arrived"
OUTCOME, ACCOUNT = "quartermaster.outcome", "quartermaster.account"

_USABLE_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)
_MAX_PATH_LENGTH = 200


def observe(metrics: Metrics, answer: Callable[[Request], Response], request: Request) -> Response:
    environ = request.environ
    arrived = environ.get(ARRIVED) or time.monotonic()
    given = environ.get("HTTP_X_REQUEST_ID", "")
    identifier = given if _USABLE_ID.fullmatch(given) else secrets.token_hex(8)
    token = request_id.set(identifier)
    try:
        with collecting_refusals() as refusals:
            response = answer(request)
        for refusal in refusals:
            metrics.refused(*refusal)
        response.headers["X-Request-Id"] = identifier
        seconds, status = time.monotonic() - arrived, response.status_code
        operation = environ.get(OPERATION, "unknown")
        outcome = environ.get(OUTCOME) or ("ok" if status < 400 else f"http_{status}")
        metrics.request_answered(operation, outcome, seconds)
        log.log(
            logging.DEBUG if outcome == "ok" and request.path in PROBE_PATHS else logging.INFO,
            LogEvent(
                "request",
                account=environ.get(ACCOUNT),
                operation=operation,
                outcome=outcome,
                status=status,
                duration_ms=round(seconds * 1000, 2),
                client=request.remote_addr,
                path=request.path[:_MAX_PATH_LENGTH],
            ),
        )
        return response
    finally:
        request_id.reset(token)
