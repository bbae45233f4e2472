"""The console's cookies, named so that two sites on one host do not share them."""

import hashlib

from flask import request
from werkzeug import Response


def cookie_name(purpose: str) -> str:
    # A browser sends a host's cookies to all of its ports.
    place = f"{request.host.rpartition(']')[2].partition(':')[2]}{request.script_root}"
    suffix = f"-{hashlib.sha256(place.encode()).hexdigest()[:8]}" if place else ""
    # With this prefix a browser lets no other host, and no plain HTTP, set the cookie.
    return ("__Host-" if request.is_secure else "") + purpose + suffix


def get_cookie(purpose: str) -> str:
    return request.cookies.get(cookie_name(purpose), "")


def set_cookie(response: Response, purpose: str, value: str, seconds: int | None = None) -> None:
    """Set a cookie that no script can read. An empty value deletes it."""
    response.set_cookie(
        cookie_name(purpose),
        value,
        max_age=seconds if value else 0,
        secure=request.is_secure,
        httponly=True,
        samesite="Lax",
    )
