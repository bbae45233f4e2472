"""Who sent a request: HTTP Basic or a WS-Security UsernameToken."""

from collections.abc import Sequence

from werkzeug import Request

from quartermaster.agreements.accounts import Authenticator
from quartermaster.model.accounts import Account
from quartermaster.model.errors import NotAuthenticated
from quartermaster.wire.elements import Element
from quartermaster.wire.namespaces import WSSE

CHALLENGE = 'Basic realm="Quartermaster", charset="UTF-8"'
HOW_TO_SIGN_IN = (
    "Send a user name and password, by HTTP Basic (in UTF-8) or in a WS-Security UsernameToken."
)


def sign_in(authenticator: Authenticator, request: Request, headers: Sequence[Element]) -> Account:
    credentials = {
        _read_token(token)
        for header in headers
        if header.tag == WSSE("Security")
        for token in header.iterfind(WSSE("UsernameToken"))
    }
    if (basic := request.authorization) is not None and basic.type == "basic":
        credentials.add((basic.username or "", basic.password or ""))
    if not credentials:
        raise NotAuthenticated(HOW_TO_SIGN_IN)
    if len(credentials) > 1:
        raise NotAuthenticated("The request holds credentials that differ. Send only one set.")
    return authenticator.authenticate(*credentials.pop())


def _read_token(token: Element) -> tuple[str, str]:
    password = token.find(WSSE("Password"))
    if password is None or not password.get("Type", "PasswordText").endswith("PasswordText"):
        raise NotAuthenticated(
            "A UsernameToken needs a Password of type PasswordText. A PasswordDigest cannot be "
            "checked, because the site keeps only hashes of passwords."
        )
    return token.findtext(WSSE("Username"), "").strip(), password.text or ""
