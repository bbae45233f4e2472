"""The operator's commands for accounts."""

from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from quartermaster.cli.access import open_site, read_password
from quartermaster.cli.options import Data, Database, Json, pem_option
from quartermaster.cli.output import print_json, print_result, print_table, utc_text
from quartermaster.cli.tenant.notices import (
    Channel,
    Email,
    Off,
    On,
    Timezone,
    print_choices,
    read_change,
)
from quartermaster.cli.tenant.tokens import print_tokens
from quartermaster.formats.parsing.times import parse_length
from quartermaster.model.accounts import Role
from quartermaster.model.errors import InvalidSite
from quartermaster.model.notices import ContactChange

if TYPE_CHECKING:
    from quartermaster.model.certificates import Certificate

Name = Annotated[str, Argument(help="The user name.")]
NewPasswordStdin = Annotated[
    bool, Option("--password-stdin", help="Read the password from standard input.")
]
_ROLES = "A broker also books for others; an operator also reads and ends all agreements."
_DIGITS_SHOWN = 16


def add(
    name: Name,
    role: Annotated[Role, Option(case_sensitive=False, help=_ROLES)] = Role.TENANT,
    certificate: Annotated[
        Path | None, pem_option("It signs in with this, and needs no password.")
    ] = None,
    email: Annotated[str | None, Option(metavar="ADDRESS", help="Where its notices go.")] = None,
    projects_only: Annotated[
        bool, Option("--projects-only", help="It books only for projects, not for itself.")
    ] = False,
    password_stdin: NewPasswordStdin = False,
    data: Data = None,
    database: Database = None,
    as_json: Json = False,
) -> None:
    """Add an account."""
    from quartermaster.services.accounts.management import (
        add_account,
        list_certificates,
        trust_certificate,
    )
    from quartermaster.services.notifications.contacts import check_new_address, set_contact

    loaded = _load_unexpired(certificate) if certificate else None
    with open_site(data, database, create=True) as site:
        # Before the account is made, so that a refusal leaves nothing behind.
        for holder, registered in list_certificates(site):
            if registered == loaded:
                raise InvalidSite(f'{certificate} belongs to "{holder.name}". Give another.')
        if email:
            check_new_address(site, email)
        wanted = password_stdin or not loaded
        password = read_password(password_stdin, confirm=True) if wanted else None
        add_account(site, name, password, role, projects_only=projects_only)
        if loaded:
            trust_certificate(site, name, loaded)
        if email:
            set_contact(site, name, ContactChange(address=email), site.operator)
    print_result({"name": name}, f"Added {name}.", as_json)


def passwd(
    name: Name,
    keep_old: Annotated[
        str | None, Option(metavar="LENGTH", help="The old one also counts this long, like 2d.")
    ] = None,
    password_stdin: NewPasswordStdin = False,
    data: Data = None,
    database: Database = None,
    as_json: Json = False,
) -> None:
    """Set an account's password."""
    from quartermaster.services.accounts.management import set_password

    now = datetime.now(UTC)
    try:
        until = None if keep_old is None else now + parse_length(keep_old, "--keep-old")
    except OverflowError:
        raise InvalidSite("--keep-old runs past the year 9999. Give a shorter time.") from None
    with open_site(data, database) as site:
        set_password(site, name, read_password(password_stdin, confirm=True), until)
    overlap = f" The old one counts until {utc_text(until)}." if until else ""
    print_result({"name": name}, f"Changed the password of {name}.{overlap}", as_json)


def role(
    name: Name,
    role: Annotated[Role, Argument(case_sensitive=False, help=_ROLES)],
    data: Data = None,
    database: Database = None,
    as_json: Json = False,
) -> None:
    """Set an account's role."""
    from quartermaster.services.accounts.management import set_role

    with open_site(data, database) as site:
        set_role(site, name, role)
    print_result({"name": name}, f"The role of {name} is now {role}.", as_json)


def projects_only(
    name: Name,
    off: Annotated[bool, Option("--off", help="Let it book for itself again.")] = False,
    data: Data = None,
    database: Database = None,
    as_json: Json = False,
) -> None:
    """Let an account book only for its projects. What it has booked stays."""
    from quartermaster.services.accounts.management import set_projects_only

    with open_site(data, database) as site:
        set_projects_only(site, name, not off)
    text = f"{name} can book on their own account." if off else f"{name} books only for projects."
    print_result({"name": name, "projects_only": not off}, text, as_json)


def tokens(
    name: Name,
    revoke: Annotated[
        list[str] | None, Option(metavar="TOKEN", help="End it, and those made with it.")
    ] = None,
    revoke_all: Annotated[bool, Option("--revoke-all", help="End all of them.")] = False,
    data: Data = None,
    database: Database = None,
    as_json: Json = False,
) -> None:
    """List or revoke an account's tokens. It can still sign in."""
    from quartermaster.services.accounts.tokens import revoke_tokens_of, tokens_of

    if revoke and revoke_all:
        raise InvalidSite("Give only one of --revoke or --revoke-all.")
    with open_site(data, database) as site:
        if not (revoke or revoke_all):
            print_tokens(tokens_of(site, name), f"{name} has no tokens.", as_json)
            return
        ended = revoke_tokens_of(site, name, revoke or None, datetime.now(UTC))
    text = f"Revoked {', '.join(ended)}." if ended else f"{name} has no tokens."
    print_result({"name": name, "revoked": ended}, text, as_json)


def notices(
    name: Name,
    email: Email = None,
    channel: Channel = None,
    timezone: Timezone = None,
    off: Off = None,
    on: On = None,
    data: Data = None,
    database: Database = None,
    as_json: Json = False,
) -> None:
    """Show or change where an account's notices go."""
    from quartermaster.services.notifications.contacts import read_contact, set_contact

    change = read_change(email, channel, timezone, off, on)
    with open_site(data, database) as site:
        if change == ContactChange():
            print_choices(read_contact(site, name), as_json)
        else:
            print_choices(set_contact(site, name, change, site.operator), as_json)


def disable(
    name: Name, data: Data = None, database: Database = None, as_json: Json = False
) -> None:
    """Keep an account from signing in. Its agreements stay."""
    _set_disabled(name, True, data, database)
    print_result({"name": name}, f"Disabled {name}. Its agreements stay.", as_json)


def enable(name: Name, data: Data = None, database: Database = None, as_json: Json = False) -> None:
    """Let a disabled account sign in again."""
    _set_disabled(name, False, data, database)
    print_result({"name": name}, f"Enabled {name}.", as_json)


def trust(
    name: Name,
    certificate: Annotated[Path, Argument(help="A PEM file. Of a chain, the first counts.")],
    data: Data = None,
    database: Database = None,
    as_json: Json = False,
) -> None:
    """Let an account sign, or connect over TLS, with one more certificate."""
    from quartermaster.model.certificates import fingerprint
    from quartermaster.services.accounts.management import trust_certificate

    loaded = _load_unexpired(certificate)
    with open_site(data, database) as site:
        trust_certificate(site, name, loaded)
    print_result({"name": name}, f"{name} can sign in with {fingerprint(loaded)}.", as_json)


def revoke(
    name: Name,
    fingerprint: Annotated[str, Argument(help="8 or more of its first digits; see `user list`.")],
    data: Data = None,
    database: Database = None,
    as_json: Json = False,
) -> None:
    """Stop trusting one of an account's certificates."""
    from quartermaster.services.accounts.management import revoke_certificate

    with open_site(data, database) as site:
        revoke_certificate(site, name, fingerprint)
    print_result({"name": name}, f"Revoked that certificate of {name}.", as_json)


def list_(data: Data = None, database: Database = None, as_json: Json = False) -> None:
    """List the accounts, with their roles and certificates."""
    from quartermaster.cli.views.site import CertificateView, certificate_view
    from quartermaster.services.accounts.management import list_accounts, list_certificates

    with open_site(data, database) as site:
        accounts, certificates = list_accounts(site), list_certificates(site)
    held: dict[str, list[CertificateView]] = {account.name: [] for account in accounts}
    for holder, certificate in certificates:
        held.setdefault(holder.name, []).append(certificate_view(certificate))
    if as_json:
        shown = ("name", "role", "disabled", "is_project", "projects_only")
        print_json(
            [{k: getattr(a, k) for k in shown} | {"certificates": held[a.name]} for a in accounts]
        )
        return
    rows = (
        [
            account.name,
            "project"
            if account.is_project
            else account.role + ", projects only" * account.projects_only,
            "disabled" if account.disabled else "enabled",
            ", ".join(
                f"{view.fingerprint[:_DIGITS_SHOWN]} until {view.expires.date()}"
                for view in held[account.name]
            ),
        ]
        for account in accounts
    )
    print_table(["User", "Role", "State", "Certificates"], rows, empty="No users.")


def _set_disabled(name: str, disabled: bool, data: Path | None, database: str | None) -> None:
    from quartermaster.services.accounts.management import set_disabled

    with open_site(data, database) as site:
        set_disabled(site, name, disabled)


def _load_unexpired(file: Path) -> "Certificate":
    """Load a certificate and refuse it if expired. One that is not valid yet is accepted."""
    from quartermaster.client.credentials import load_certificates

    certificate = load_certificates(file)[0]
    if (end := certificate.not_valid_after_utc) < datetime.now(UTC):
        raise InvalidSite(f"{file} expired at {utc_text(end)}. Give one that is still valid.")
    return certificate
