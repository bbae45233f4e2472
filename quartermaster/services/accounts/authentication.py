"""Authentication by password, token or certificate. It also counts requests against rate limits."""

import hmac
import math
import secrets
import threading
from collections.abc import Callable, Hashable
from datetime import datetime, timedelta
from functools import cached_property

from argon2.exceptions import VerificationError
from cachetools import LRUCache

from quartermaster.model.accounts import Account
from quartermaster.model.certificates import Certificate, CertificateId, why_invalid
from quartermaster.model.errors import BadSignature, NotAuthenticated, RateLimited
from quartermaster.model.settings import Settings
from quartermaster.services.accounts import tokens
from quartermaster.services.accounts.management import HASHER
from quartermaster.services.accounts.rate_limits import RateLimiter
from quartermaster.services.request_settings import note_settings
from quartermaster.services.site import Site

_CALLERS = 100_000
_LONGEST_WAIT_SECONDS = 60
_FORGIVEN_AFTER_SECONDS = 900
# Each check of a hash takes 64 MiB, so a crowd of sign-ins must queue.
_HASHES_AT_ONCE = 2
_FREE_FOR_A_NAME, _FREE_FOR_AN_ADDRESS = 10, 50
# Another server's clock may run this far behind, and still take a request that we have forgotten.
_CLOCK_SKEW = timedelta(minutes=5)


class LoginThrottle:
    """Slows password guessing: after `free` failures, each further one doubles the wait."""

    def __init__(self, free: int) -> None:
        self._free, self._lock = free, threading.Lock()
        self._failures: LRUCache[Hashable, tuple[int, float]] = LRUCache(_CALLERS)

    def check(self, who: Hashable, now: datetime) -> None:
        with self._lock:
            count, last = self._failures.get(who, (0, 0.0))
        if count >= self._free:
            delay = min(2 ** min(count - self._free, 16), _LONGEST_WAIT_SECONDS)
            if (wait := last + delay - now.timestamp()) > 0:
                raise RateLimited("Too many sign-ins have failed.", math.ceil(wait))

    def failed(self, who: Hashable, now: datetime) -> None:
        with self._lock:
            count, last = self._failures.get(who, (0, 0.0))
            recent = now.timestamp() - last < _FORGIVEN_AFTER_SECONDS
            self._failures[who] = count * recent + 1, now.timestamp()


class Authenticator:
    """Identifies callers. It hashes each password once, yet sees account changes at once."""

    def __init__(self, site: Site, rates: RateLimiter | None = None) -> None:
        self._site = site
        self._key = secrets.token_bytes(32)
        self._results: LRUCache[bytes, bool] = LRUCache(_CALLERS)
        self._lock, self._hashing = threading.Lock(), threading.Semaphore(_HASHES_AT_ONCE)
        self._names = LoginThrottle(_FREE_FOR_A_NAME)
        self._addresses = LoginThrottle(_FREE_FOR_AN_ADDRESS)
        self._rates = rates or RateLimiter()

    def by_password(
        self, name: str, password: str, address: str, now: datetime, *, can_sign: bool = True
    ) -> Account:
        """Authenticate a password. A site may demand a signature, if the caller `can_sign`."""
        # Also for the right password: a quick yes among slow noes would not slow guessing.
        self._names.check((name[:80], address), now)
        with self._site.reading() as records:
            login = records.accounts.login(name, now) if name.isprintable() else None
            settings = records.settings.get()
        if can_sign:
            _check_unsigned_allowed(settings)
        hashes = login.hashes if login else ()
        attempt = hmac.digest(self._key, repr((name, hashes, password)).encode(), "sha256")
        # A wrong password that comes again, as from a client with an old one, is no new guess.
        with self._lock:
            right = self._results.get(attempt)
        if right is None:
            right = self._verify_password(hashes, password, (name[:80], address), now)
            with self._lock:
                self._results[attempt] = right
            if not right:
                # A name that is nobody's may be a password typed in the wrong place.
                self._record(name if login else "unknown", "sign-in.failed", address, now)
        if not (right and login):
            raise NotAuthenticated("The user name or the password is wrong.")
        return self._admit(login.account, settings)

    def by_token(
        self, name: str, secret: str, address: str, now: datetime, *, can_sign: bool = True
    ) -> Account:
        """Authenticate an access token. `name` may be anything but another account's."""
        digest = tokens.digest_of(secret)
        with self._site.reading() as records:
            stored, settings = records.tokens.get(digest), records.settings.get()
            account = records.accounts.get(stored.account) if stored else None
            is_own = stored is None or name in ("", stored.account, stored.token.project)
            names_another = not is_own and records.accounts.get(name) is not None
        if can_sign:
            _check_unsigned_allowed(settings)
        if stored is None or account is None:
            self._count_wrong_token(digest, (name[:80], address), now)
            raise NotAuthenticated(tokens.UNKNOWN)
        person = tokens.holder(stored, account, now)
        if names_another:
            raise NotAuthenticated(f'This token is for the user "{person.name}". Give that name.')
        return self._admit(person, settings)

    def by_tls(self, certificate: Certificate, now: datetime) -> Account:
        """Authenticate a client certificate whose key the TLS handshake has proven."""
        account, _, settings = self._certificate_owner(
            CertificateId.of(certificate), certificate.__eq__, now
        )
        _check_unsigned_allowed(settings)
        return self._admit(account, settings)

    def by_signature(
        self,
        id: CertificateId,
        has_key: Callable[[Certificate], bool],
        verify: Callable[[Certificate], tuple[str, datetime]],
        now: datetime,
    ) -> Account:
        """Authenticate a signed request, and refuse a replay.

        `has_key` says whether a certificate's key made the signature.
        `verify` checks the signature, and returns the request's digest and expiry time.
        """
        account, certificate, settings = self._certificate_owner(id, has_key, now)
        digest, until = verify(certificate)
        with self._site.writing() as records:
            request = f"{account.name} {digest}"
            forget_before = records.clock.confirmed(now) - _CLOCK_SKEW
            if not records.keys.is_first_sight(request, until, forget_before):
                raise BadSignature("This signed request is a replay. Sign each request anew.")
            records.commit()
        return self._admit(account, settings)

    def pace(self, account: Account) -> None:
        """Count a request of an account that is signed in already against its rate limit."""
        with self._site.reading() as records:
            self._admit(account, records.settings.get())

    def _certificate_owner(
        self, id: CertificateId, has_key: Callable[[Certificate], bool], now: datetime
    ) -> tuple[Account, Certificate, Settings]:
        with self._site.reading() as records:
            named, settings = records.accounts.certificates(id), records.settings.get()
        # Two issuers can use one serial number, and a renewed certificate can keep its key.
        if len(named) > 1:
            named = [each for each in named if has_key(each[1])]
        if not named:
            raise NotAuthenticated(
                "The certificate is not trusted here. Ask the operator to register it."
            )
        valid = [each for each in named if not why_invalid(each[1], now)]
        if not valid:
            why = why_invalid(named[0][1], now)
            raise NotAuthenticated(f"{why} Ask the operator to register a valid one.")
        if len({account.name for account, _ in valid}) > 1:
            raise NotAuthenticated(
                "Several users have a certificate with this key. Send the certificate itself, "
                "or its thumbprint."
            )
        return *valid[0], settings

    def _verify_password(
        self, hashes: tuple[str, ...], password: str, who: tuple[str, str], now: datetime
    ) -> bool:
        self._addresses.check(who[1], now)
        with self._hashing:
            # Again, for guesses that queued up side by side.
            self._names.check(who, now)
            for stored in hashes or [self._dummy_hash]:
                try:
                    HASHER.verify(stored, password)
                except VerificationError:
                    continue
                return True
            self._names.failed(who, now)
            self._addresses.failed(who[1], now)
            return False

    def _count_wrong_token(self, digest: str, who: tuple[str, str], now: datetime) -> None:
        """Throttle and log it like a wrong password. One that comes again is no new guess."""
        with self._lock:
            if digest.encode() in self._results:
                return
        self._names.check(who, now)
        self._addresses.check(who[1], now)
        self._names.failed(who, now)
        self._addresses.failed(who[1], now)
        with self._lock:
            self._results[digest.encode()] = False
        self._record("unknown", "sign-in.failed", who[1], now)

    def _admit(self, account: Account, settings: Settings) -> Account:
        if account.is_project:
            raise NotAuthenticated("Nobody signs in as a project. Sign in as one of its members.")
        if account.disabled:
            raise NotAuthenticated("This account is disabled. Ask the site's operator.")
        self._rates.take(account.name, settings.rate_of(account))
        note_settings(settings)
        return account

    def _record(self, actor: str, action: str, address: str, now: datetime) -> None:
        with self._site.writing() as records:
            records.audit.add(actor, action, address, at=now)
            records.commit()

    @cached_property
    def _dummy_hash(self) -> str:
        """Return a hash to check for unknown users, so that timing does not reveal accounts."""
        return HASHER.hash(secrets.token_hex())


def _check_unsigned_allowed(settings: Settings) -> None:
    if settings.require_signatures:
        raise NotAuthenticated(
            "This site takes only signed requests. Sign the Body and a wsu:Timestamp with a "
            "certificate that its operator has registered."
        )
