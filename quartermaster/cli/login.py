"""How a tenant's command signs in. A command gets these flags by a parameter named `login`."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from quartermaster.cli.access import one_of, read_passphrase, tenant_password
from quartermaster.cli.options import PasswordStdin, ProjectName, Url, User, pem_option
from quartermaster.model.errors import InvalidRequest

if TYPE_CHECKING:
    from quartermaster.client import Client


_pem = partial(pem_option, panel="Signatures and TLS (or set QUARTERMASTER_KEY and the like)")


@dataclass(frozen=True)
class Login:
    url: Url = None
    user: User = None
    project: ProjectName = None
    password_stdin: PasswordStdin = False
    certificate: Annotated[Path | None, _pem("Sign with it, in place of a user.")] = None
    key: Annotated[Path | None, _pem("Its private key, if in another file.")] = None
    trust: Annotated[Path | None, _pem("The site's certificates, to check its replies.")] = None
    tls_ca: Annotated[Path | None, _pem("The CA of the server's TLS certificate.")] = None
    tls_certificate: Annotated[Path | None, _pem("A TLS client certificate.")] = None
    tls_key: Annotated[Path | None, _pem("Its private key, if in another file.")] = None

    def connect(self) -> "Client":
        from quartermaster.client.credentials import Keys
        from quartermaster.client.one_shot import OneShotClient

        url = one_of(url=self.url)[1]
        keys = Keys(
            key=self.key,
            trust=self.trust,
            tls_ca=self._flag_or_env("tls_ca"),
            tls_certificate=self._flag_or_env("tls_certificate"),
            tls_key=self._flag_or_env("tls_key"),
        )
        if token := self._token():
            if self.user:
                # As the password, so that the site refuses a token of somebody else's.
                return OneShotClient(url, self.user, token, project=self.project, **keys)
            return OneShotClient(url, token=token, project=self.project, **keys)
        if keys["tls_certificate"] and not (
            self._flag_or_env("user") or self._flag_or_env("certificate")
        ):
            return OneShotClient(url, project=self.project, **keys)
        flag, value = one_of(user=self.user, certificate=self.certificate)
        if flag == "certificate":
            keys["key"], keys["trust"] = self._flag_or_env("key"), self._flag_or_env("trust")
            keys["certificate"], keys["passphrase"] = value, read_passphrase()
            return OneShotClient(url, project=self.project, **keys)
        return OneShotClient(
            url, value, tenant_password(self.password_stdin), project=self.project, **keys
        )

    def _token(self) -> str | None:
        """Return QUARTERMASTER_TOKEN, unless a flag chooses another way to sign in."""
        token = os.environ.get("QUARTERMASTER_TOKEN", "").strip()
        has_password = self.user and os.environ.get("QUARTERMASTER_PASSWORD")
        if not token or has_password or self.password_stdin or self.certificate:
            return None
        if self._flag_or_env("certificate") and not self.user:
            # Taking the token would silently stop checking the site's replies.
            raise InvalidRequest(
                "QUARTERMASTER_TOKEN and QUARTERMASTER_CERTIFICATE are set. Unset one."
            )
        return token

    def _flag_or_env(self, flag: str) -> str | None:
        value = getattr(self, flag) or os.environ.get(f"QUARTERMASTER_{flag.upper()}")
        return str(value) if value else None
