"""Read and write CreateToken, ListTokens and RevokeToken."""

from collections.abc import Iterable
from datetime import timedelta

from quartermaster.model.time.text import format_duration, parse_duration
from quartermaster.model.tokens import NewToken, Token
from quartermaster.wire.elements import Element, add, add_optional, child, new, read_time, text_of
from quartermaster.wire.namespaces import QMB

CREATE, LIST, REVOKE = QMB("CreateToken"), QMB("ListTokens"), QMB("RevokeToken")
_TOKEN = QMB("AccessToken")


def write_create(
    name: str, read_only: bool, lifetime: timedelta | None, project: str | None
) -> Element:
    message = new(CREATE)
    add(message, QMB("name"), name)
    add(message, QMB("readOnly"), read_only)
    add_optional(message, QMB("lifetime"), None if lifetime is None else format_duration(lifetime))
    add_optional(message, QMB("project"), project)
    return message


def read_create(message: Element) -> tuple[str, bool, timedelta | None, str | None]:
    text = message.findtext(QMB("lifetime"))
    lifetime = None if text is None else parse_duration(text, "lifetime")
    return read_name(message), _is_read_only(message), lifetime, message.findtext(QMB("project"))


def write_created(token: NewToken) -> Element:
    reply = new(f"{CREATE}Response")
    add(reply, QMB("token"), token.token)
    _add_token(reply, token)
    return reply


def read_created(reply: Element) -> NewToken:
    return NewToken(**vars(_read_token(child(reply, _TOKEN))), token=text_of(reply, QMB("token")))


def write_listed(tokens: Iterable[Token]) -> Element:
    reply = new(f"{LIST}Response")
    for token in tokens:
        _add_token(reply, token)
    return reply


def read_listed(reply: Element) -> list[Token]:
    return list(map(_read_token, reply.iterfind(_TOKEN)))


def write_revoke(name: str) -> Element:
    message = new(REVOKE)
    add(message, QMB("name"), name)
    return message


def read_name(element: Element) -> str:
    return text_of(element, QMB("name")).strip()


def _add_token(parent: Element, token: Token) -> None:
    element = add(parent, _TOKEN)
    add(element, QMB("name"), token.name)
    add(element, QMB("readOnly"), token.read_only)
    add_optional(element, QMB("project"), token.project)
    add(element, QMB("creationTime"), token.created_at)
    add(element, QMB("expirationTime"), token.expires_at)


def _read_token(element: Element) -> Token:
    return Token(
        name=read_name(element),
        read_only=_is_read_only(element),
        project=element.findtext(QMB("project")),
        created_at=read_time(element, QMB("creationTime")),
        expires_at=read_time(element, QMB("expirationTime")),
    )


def _is_read_only(element: Element) -> bool:
    return element.findtext(QMB("readOnly"), "").strip() in ("true", "1")
