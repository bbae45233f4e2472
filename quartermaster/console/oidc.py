"""Signing in through the OpenID Connect provider: the authorization code flow, with PKCE.

An attempt's secrets derive from the browser's session cookie. So any server can finish it, only
that browser can, and nothing is stored for a visitor who has not signed in.
"""

import hmac
import logging
from base64 import urlsafe_b64decode, urlsafe_b64encode
from datetime import timedelta
from typing import TYPE_CHECKING

from flask import Blueprint, abort, g, redirect, request, url_for
from flask.typing import ResponseReturnValue

from quartermaster.console.sessions import start_session, with_secret
from quartermaster.model.errors import NotAllowed
from quartermaster.model.log_events import LogEvent
from quartermaster.model.oidc import OidcSetup
from quartermaster.services.accounts.oidc import sign_on
from quartermaster.services.accounts.sessions import new_secret
from quartermaster.services.capacity.pools import read_settings

if TYPE_CHECKING:
    from quartermaster.console.oidc_provider import Attempt

log = logging.getLogger(__name__)
pages = Blueprint("oidc", __name__)

# Long enough to find a second factor, or to reset a password.
_ATTEMPT_LIFETIME = timedelta(minutes=30)
_LONGEST_PATH = 500


@pages.app_template_global()
def oidc_setup() -> OidcSetup | None:
    settings = read_settings(g.site)
    return None if settings.require_signatures else settings.oidc


# A link, not a form: the content policy lets no form lead to another site.
@pages.get("/console/oidc/start")
def start() -> ResponseReturnValue:
    setup = oidc_setup() or abort(404)
    from quartermaster.console.oidc_provider import authorization_url

    g.secret = g.secret or new_secret()
    back = request.args.get("next", "").encode()
    path = urlsafe_b64encode(back if len(back) <= _LONGEST_PATH else b"").decode().rstrip("=")
    body = f"{new_secret()}.{(g.now + _ATTEMPT_LIFETIME).timestamp():.0f}.{path}"
    url = authorization_url(setup, _attempt(f"{body}.{_derive('state', body)}"))
    return with_secret(redirect(url, 303), g.secret)


@pages.get("/console/oidc/callback")
def callback() -> ResponseReturnValue:
    setup = oidc_setup() or abort(404)
    from quartermaster.console.oidc_provider import identify

    state = request.args.get("state", "")
    back = _path_in(state)
    if request.args.get("iss", setup.issuer) != setup.issuer:
        raise NotAllowed("This answer came from another sign-in provider. Sign in again.")
    if not (code := request.args.get("code")):
        # Logged and not shown, since anyone can write an address.
        reason = " ".join(request.args.get(key, "") for key in ("error", "error_description"))
        log.warning(LogEvent("oidc_refused", message=reason[:500]))
        raise NotAllowed("The sign-in was cancelled, or the provider did not allow it.")
    identity = identify(setup, _attempt(state), code)
    return start_session(sign_on(g.site, identity, g.now), back)


def _path_in(state: str) -> str:
    """Return the page to go back to. Refuse a state that is old, or not this browser's."""
    body, _, proof = state.rpartition(".")
    if g.secret and hmac.compare_digest(proof.encode(), _derive("state", body).encode()):
        try:
            _, until, path = body.split(".")
            if g.now.timestamp() < int(until):
                return urlsafe_b64decode(f"{path}==").decode()
        except ValueError:
            # A visitor knows their own cookie, and so can prove any text.
            pass
    raise NotAllowed("This sign-in is out of date, or began in another browser. Sign in again.")


def _attempt(state: str) -> "Attempt":
    from quartermaster.console.oidc_provider import Attempt

    redirect_uri = url_for("oidc.callback", _external=True)
    return Attempt(redirect_uri, state, _derive("nonce", state), _derive("verifier", state))


def _derive(purpose: str, text: str) -> str:
    return hmac.new(g.secret.encode(), f"{purpose} {text}".encode(), "sha256").hexdigest()
