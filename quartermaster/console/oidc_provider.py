"""Call the OpenID Connect provider. Only a site that has one imports this, and so Authlib."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from authlib.common.errors import AuthlibBaseError
from authlib.integrations.flask_client import FlaskIntegration, FlaskOAuth2App
from authlib.integrations.requests_client import OAuth2Session
from joserfc.errors import JoseError
from requests import Response

from quartermaster.model.errors import InvalidSite, NotAllowed, Unavailable
from quartermaster.model.log_events import LogEvent
from quartermaster.model.oidc import Identity, OidcSetup, is_confidential
from quartermaster.services.worker_slots import yield_worker_slot

log = logging.getLogger(__name__)

CALL_SECONDS = 5.0
_ENDPOINTS = ("authorization_endpoint", "token_endpoint", "jwks_uri", "userinfo_endpoint")
_UNAVAILABLE = (
    "The sign-in provider is not answering as it should. Try again in a few minutes, and tell "
    "the site's operator if it goes on. Passwords and tokens still work."
)


@dataclass(frozen=True)
class Attempt:
    """The values that tie the two halves of one sign-in together."""

    redirect_uri: str
    state: str
    nonce: str
    code_verifier: str


class _Session(OAuth2Session):
    def request(self, *arguments: Any, **options: Any) -> Response:
        # A redirect could leave HTTPS, and REQUESTS_CA_BUNDLE would override a session's CA file.
        options |= {"allow_redirects": False, "verify": self.verify}
        return super().request(*arguments, **options)


def authorization_url(setup: OidcSetup, attempt: Attempt) -> str:
    with _calling(setup) as provider:
        return str(provider.create_authorization_url(**vars(attempt))["url"])


def identify(setup: OidcSetup, attempt: Attempt, code: str) -> Identity:
    """Exchange the code for an ID token, check that, and return the person whom it names."""
    with _calling(setup) as provider:
        token = provider.fetch_access_token(
            attempt.redirect_uri, code=code, code_verifier=attempt.code_verifier
        )
        claims = provider.parse_id_token(token, attempt.nonce)
        if not (claims and isinstance(subject := claims["sub"], str) and subject.isprintable()):
            raise ValueError("There is no ID token with a usable subject.")
        sources: list[Mapping[str, Any]] = [claims]
        # Many providers put these in the UserInfo response only.
        is_partial = {setup.name_claim, setup.groups_claim, "email"} - claims.keys()
        if is_partial and provider.server_metadata.get("userinfo_endpoint"):
            sources.append(provider.userinfo(token={**token, "userinfo": claims}))
        return _identity(setup, subject, sources)


def read_client_secret(setup: OidcSetup) -> str:
    """Read the secret. It is read at each sign-in, so that it can be rotated."""
    path = setup.client_secret_file
    try:
        secret = Path(path).read_text(encoding="utf-8-sig").strip()
    except OSError as error:
        raise InvalidSite(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InvalidSite(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    if not (secret and secret.isprintable()):
        raise InvalidSite(f"{path} must hold only the client secret, on one line.")
    return secret


def _identity(setup: OidcSetup, subject: str, sources: list[Mapping[str, Any]]) -> Identity:
    claims = {key: value for source in reversed(sources) for key, value in source.items()}
    if setup.groups_claim not in claims and setup.groups_claim in claims.get("_claim_names", ()):
        # Taking that for "no groups" would end the person's memberships.
        raise ValueError("The groups are held elsewhere. Have the provider send fewer of them.")
    groups = claims.get(setup.groups_claim) or []
    groups = [groups] if isinstance(groups, str) else groups
    if not (subject and isinstance(groups, list)):
        raise ValueError("The subject is empty, or the groups claim is not a list.")
    verified = (
        each.get("email") for each in sources if each.get("email_verified") in (True, "true")
    )
    return Identity(
        issuer=setup.issuer,
        subject=subject,
        preferred_name=str(claims.get(setup.name_claim) or claims.get("email") or "user"),
        groups=frozenset(map(str, groups)),
        verified_email=next((each for each in verified if isinstance(each, str)), None),
    )


@contextmanager
def _calling(setup: OidcSetup) -> Iterator[FlaskOAuth2App]:
    """Yield a client, and turn its errors into ours. Nothing is cached, so keys can rotate."""
    if not yield_worker_slot():
        raise Unavailable(_UNAVAILABLE)
    try:
        yield _discover(setup)
    # The errors of requests are OSErrors.
    except (OSError, InvalidSite) as error:
        log.warning(LogEvent("oidc_unavailable", message=str(error)[:500]))
        raise Unavailable(_UNAVAILABLE) from None
    except (AuthlibBaseError, JoseError, ValueError, TypeError, KeyError) as error:
        log.warning(LogEvent("oidc_refused", message=str(error)[:500]))
        raise NotAllowed(
            "The sign-in provider's answer could not be accepted. Sign in again, and tell the "
            "site's operator if it goes on: the server's log has the reason."
        ) from None


def _discover(setup: OidcSetup) -> FlaskOAuth2App:
    provider = FlaskOAuth2App(
        FlaskIntegration("oidc"),
        name="oidc",
        client_id=setup.client_id,
        client_secret=read_client_secret(setup),
        issuer=setup.issuer,
        server_metadata_url=f"{setup.issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={
            "scope": " ".join(dict.fromkeys(["openid", *setup.scopes])),
            "code_challenge_method": "S256",
            "default_timeout": CALL_SECONDS,
            "verify": setup.ca_file or True,
        },
    )
    provider.client_cls = _Session
    try:
        metadata = provider.load_server_metadata()
    except (AuthlibBaseError, AttributeError) as error:
        raise InvalidSite(f"The discovery document does not fit oidc.issuer: {error}") from None
    for name in _ENDPOINTS:
        is_needed = name != "userinfo_endpoint" or metadata.get(name)
        if is_needed and not is_confidential(str(metadata.get(name))):
            raise InvalidSite(f"The provider's {name} is missing, or does not use HTTPS.")
    methods = metadata.get("token_endpoint_auth_methods_supported") or ()
    if "client_secret_post" in methods and "client_secret_basic" not in methods:
        provider.client_kwargs["token_endpoint_auth_method"] = "client_secret_post"
    return provider
