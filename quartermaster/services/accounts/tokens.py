"""Making, listing and revoking access tokens. They belong to the person who signed in."""

import hashlib
from dataclasses import replace
from datetime import datetime, timedelta

from quartermaster.model.accounts import Account, ProjectRole, Role
from quartermaster.model.errors import (
    InvalidRequest,
    LimitReached,
    NotAllowed,
    NotAuthenticated,
    did_you_mean,
)
from quartermaster.model.limits import IDENTIFIER
from quartermaster.model.time.clocks import TOLERANCE
from quartermaster.model.time.text import describe_length, format_time
from quartermaster.model.tokens import (
    DEFAULT_LIFETIME,
    LONGEST_LIFETIME,
    NewToken,
    Token,
    new_secret,
)
from quartermaster.services.accounts.callers import caller_for
from quartermaster.services.repeats import record_reply
from quartermaster.services.site import Site
from quartermaster.store.accounts.tokens import StoredToken
from quartermaster.store.database import Repositories

TOKENS_OF_A_PERSON = 100
UNKNOWN = "The token is wrong, or was revoked. Make a new one."
_READ_ONLY = "This token is read-only. Use one that can write."


def create_token(
    site: Site,
    caller: Account,
    name: str,
    now: datetime,
    *,
    read_only: bool = False,
    lifetime: timedelta | None = None,
    project: str | None = None,
) -> NewToken:
    """Make a token. One that is made with another token is no stronger, and ends with it."""
    person, secret = caller.person, new_secret()
    person.check_may_write()
    _check_request(name, lifetime)
    project = project or person.bound_to
    with site.writing() as records:
        parent = _lock_and_recheck(records, person)
        if project:
            _check_project(records, person, project)
        _make_room(records, person, name, now)
        start = now.replace(microsecond=0)
        token = Token(name, read_only, project, start, _expiry(start, lifetime, parent))
        stored = StoredToken(digest_of(secret), person.name, person.role, person.token, token)
        records.tokens.add(stored)
        records.audit.add(person.name, "token.create", person.name, _describe(token, parent), now)
        records.commit()
    return NewToken(**vars(token), token=secret)


def list_tokens(site: Site, caller: Account) -> list[Token]:
    """Return the person's tokens. A token that is bound to a project sees only that project's."""
    with site.reading() as records:
        return [each.token for each in _visible(records, caller.person)]


def token_with(site: Site, caller: Account, secret: str) -> Token | None:
    """Return the person's token that has this secret."""
    with site.reading() as records:
        stored = records.tokens.get(digest_of(secret))
    return stored.token if stored and stored.account == caller.actor else None


def revoke_token(site: Site, caller: Account, name: str, now: datetime) -> None:
    """End a token, and all that were made with it."""
    person = caller.person
    person.check_may_write()
    with site.writing() as records:
        _lock_and_recheck(records, person)
        known = {each.token.name: each for each in _visible(records, person)}
        if name not in known:
            raise InvalidRequest(
                f"You have no token {name[:80]!r}."
                + (did_you_mean(name[:80], known) or " `token list` shows yours.")
            )
        remove_tokens(records, person.name, person.name, [name], now)
        record_reply(records)
        records.commit()


def tokens_of(site: Site, user: str) -> list[Token]:
    """Return anybody's tokens, for an operator at the site's database."""
    with site.reading() as records:
        _check_user(records, user)
        return [each.token for each in records.tokens.of(user)]


def revoke_tokens_of(site: Site, user: str, names: list[str] | None, now: datetime) -> list[str]:
    """End some of a user's tokens, or all for None, as the operator. Return those that ended."""
    with site.writing() as records:
        _check_user(records, user)
        records.accounts.lock(user)
        known = [each.token.name for each in records.tokens.of(user)]
        if unknown := next((name[:80] for name in names or () if name not in known), None):
            raise InvalidRequest(
                f'"{user}" has no token {unknown!r}.{did_you_mean(unknown, known)}'
            )
        ended = remove_tokens(records, site.operator, user, names, now)
        records.commit()
    return ended


def remove_tokens(
    records: Repositories, actor: str, user: str, names: list[str] | None, now: datetime
) -> list[str]:
    """Remove these tokens, or all for None, and those made with them. Lock the user first."""
    own, ended = records.tokens.of(user), []
    ending = [each for each in own if names is None or each.token.name in names]
    while ending:
        if (stored := ending.pop()).token.name not in ended:
            ending += [each for each in own if each.parent == stored.digest]
            records.tokens.remove(stored.digest)
            records.audit.add(actor, "token.revoke", user, stored.token.name, now)
            ended.append(stored.token.name)
    return sorted(ended)


def holder(stored: StoredToken, account: Account, now: datetime) -> Account:
    """Return the account with only the rights that this token gives. Raises NotAuthenticated."""
    token = stored.token
    if account.is_project or token.created_at > now + TOLERANCE:
        # The latter was made by a clock that was ahead, and would last too long.
        raise NotAuthenticated(UNKNOWN)
    if now >= token.expires_at:
        raise NotAuthenticated(
            f'The token "{token.name}" expired at {format_time(token.expires_at)}. Make a new one.'
        )
    keeps_role = account.role is stored.role and token.project is None
    return replace(
        account,
        role=account.role if keeps_role else Role.TENANT,
        token=stored.digest,
        bound_to=token.project,
        access=ProjectRole.VIEWER if token.read_only else account.access,
        why_read_only=_READ_ONLY if token.read_only else None,
    )


def digest_of(secret: str) -> str:
    # The secret has 192 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _check_user(records: Repositories, user: str) -> None:
    if records.accounts.get(user) is None:
        known = [account.name for account in records.accounts.all()]
        raise InvalidRequest(f'There is no user "{user[:80]}".{did_you_mean(user[:80], known)}')


def _check_request(name: str, lifetime: timedelta | None) -> None:
    if not IDENTIFIER.fullmatch(name):
        raise InvalidRequest(
            f"The token's name {name[:80]!r} is not allowed. Use up to 64 letters, digits and "
            ". _ @ -, starting with a letter or a digit."
        )
    if lifetime is not None and not timedelta(seconds=1) <= lifetime <= LONGEST_LIFETIME:
        raise InvalidRequest(
            f"A token lasts from 1 second to {describe_length(LONGEST_LIFETIME)}. "
            "Give a length like 90d."
        )


def _lock_and_recheck(records: Repositories, person: Account) -> StoredToken | None:
    """Return the token that signed in, if any. It, or the account, may have ended since."""
    records.accounts.lock(person.name)
    account = records.accounts.get(person.name)
    if account is None or account.disabled or account.is_project:
        raise NotAuthenticated("This account is disabled. Ask the site's operator.")
    if person.token is None:
        return None
    if (stored := records.tokens.get(person.token)) is None:
        raise NotAuthenticated(UNKNOWN)
    return stored


def _check_project(records: Repositories, person: Account, project: str) -> None:
    if person.bound_to not in (None, project):
        raise NotAllowed(f'This token can make tokens only for "{person.bound_to}".')
    if caller_for(records, person, project) is None:
        raise NotAllowed(f"You are not a member of a project {project[:80]!r}. Ask its manager.")


def _make_room(records: Repositories, person: Account, name: str, now: datetime) -> None:
    """Drop the person's expired tokens, and check that another of this name fits."""
    live, confirmed = set(), records.clock.confirmed(now)
    for each in records.tokens.of(person.name):
        is_replaced = each.token.name == name
        if each.token.expires_at <= (now if is_replaced else confirmed):
            records.tokens.remove(each.digest)
        else:
            live.add(each.token.name)
    if name in live:
        raise InvalidRequest(f'You have a token "{name}". Revoke it, or pick another name.')
    if len(live) >= TOKENS_OF_A_PERSON:
        raise LimitReached(f"You have {TOKENS_OF_A_PERSON} tokens, the limit. Revoke one first.")


def _expiry(now: datetime, lifetime: timedelta | None, parent: StoredToken | None) -> datetime:
    end = now + (lifetime or DEFAULT_LIFETIME)
    if parent is None or end <= parent.token.expires_at:
        return end
    if lifetime is None:
        return parent.token.expires_at
    raise NotAllowed(
        "A token cannot make one that outlasts it, and this one expires at "
        f"{format_time(parent.token.expires_at)}. Give a shorter time, or none."
    )


def _visible(records: Repositories, person: Account) -> list[StoredToken]:
    own = records.tokens.of(person.name)
    return [each for each in own if person.bound_to in (None, each.token.project)]


def _describe(token: Token, parent: StoredToken | None) -> str:
    facts = (
        token.name,
        "read-only" if token.read_only else None,
        token.project and f"for {token.project}",
        f"until {format_time(token.expires_at)}",
        parent and f"made with {parent.token.name}",
    )
    return ", ".join(each for each in facts if each)
