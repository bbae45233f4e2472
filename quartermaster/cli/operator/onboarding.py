"""`profile --book`, which turns a usage history into tenants with agreements."""

from collections.abc import Mapping
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from quartermaster.cli.output import (
    REFUSED,
    print_json,
    print_note,
    print_table,
    utc_text,
    visible,
)
from quartermaster.model.errors import InvalidRequest
from quartermaster.model.units import (
    describe_amount,
    describe_number,
    format_amount,
    format_with_units,
)

if TYPE_CHECKING:
    from quartermaster.forecast.history import History
    from quartermaster.services.onboarding.booking import Onboarding, ProfileTerms
    from quartermaster.services.site import Site


def book_tenants(
    site: "Site",
    pool: str,
    history: "History",
    terms: "ProfileTerms",
    *,
    passwords: Path | None,
    dry_run: bool,
    as_json: bool,
) -> None:
    from quartermaster.enforcement.backends import knows_identity
    from quartermaster.services.onboarding.booking import book_history

    site.identities.knows = knows_identity
    save = partial(_save_passwords, passwords) if passwords else None
    outcome = book_history(
        site, pool, history, terms, datetime.now(UTC), dry_run=dry_run, save_passwords=save
    )
    if dry_run and passwords and outcome.without_credentials and passwords.exists():
        raise _exists(passwords)
    if as_json:
        print_json(vars(outcome) | {"fits": outcome.fits})
    else:
        _print_bookings(outcome)
        _print_verdict(outcome, passwords)
    if not outcome.fits:
        raise typer.Exit(REFUSED)


def _save_passwords(path: Path, passwords: Mapping[str, str]) -> None:
    from quartermaster.formats.spreadsheets import csv_lines

    try:
        path.touch(mode=0o600, exist_ok=False)
        lines = csv_lines([("user", "password"), *passwords.items()])
        path.write_text("".join(lines), encoding="utf-8", newline="")
    except FileExistsError:
        raise _exists(path) from None
    except OSError as cause:
        raise InvalidRequest(f"{path} cannot be written: {cause.strerror}.") from None


def _exists(path: Path) -> InvalidRequest:
    return InvalidRequest(f"{path} exists, and may hold passwords. Name a new file for these.")


def _print_bookings(outcome: "Onboarding") -> None:
    for name, reason in outcome.left_out.items():
        print_note(f'"{visible(name)}" is left out: {reason}.')
    if not outcome.bookings:
        return
    rows = (
        [
            each.tenant if each.name == each.tenant else f"{each.tenant} ({visible(each.name)})",
            "new" if each.is_new_account else "kept",
            each.agreement_id,
            each.recurrence.lower(),
            format_amount(each.mean),
            format_amount(each.peak),
            "refused" if each.refusal else str(each.price or "free"),
        ]
        for each in outcome.bookings
    )
    print_table(["Tenant", "Account", "Agreement", "Pattern", "Mean", "Peak", "Price"], rows)
    if outcome.need is not None:
        basis = f"calibrated for {outcome.calibrated} of these {len(outcome.bookings)} tenants"
        if outcome.uncalibrated:
            basis = f"as declared: {outcome.uncalibrated}"
        typer.echo(
            f'Pool "{outcome.pool}" needs up to {describe_number(outcome.need)} of its '
            f"{format_with_units(outcome.capacity, outcome.units)}, {basis}."
        )
    typer.echo(f"The history ends at {utc_text(outcome.history_end)}.")


def _print_verdict(outcome: "Onboarding", passwords: Path | None) -> None:
    for each in outcome.bookings:
        if each.refusal:
            typer.echo(f"Refused for {each.tenant}: {each.refusal}", err=True)
    if short := outcome.shortfall:
        first = outcome.short_from or short.start
        sooner = "give an --end before then, " if first > datetime.now(UTC) else ""
        typer.echo(
            f'Refused: Pool "{short.pool}" would be short by up to '
            f"{describe_amount(short.short_by, short.units)}, first at {utc_text(first)}. "
            "Add capacity, lower its assurance, "
            f"{sooner}or choose tenants with --column.",
            err=True,
        )
    if not outcome.fits:
        typer.echo("Nothing was changed.", err=True)
        return
    new = sum(each.is_new_account for each in outcome.bookings)
    made = f"Agreements: {len(outcome.bookings)}. New accounts: {new}."
    waiting = len(outcome.without_credentials)
    if passwords and waiting:
        made += f" First passwords in {passwords}: {waiting}."
    elif waiting:
        print_note(
            f"tenants that cannot sign in yet: {waiting}. Run this with --passwords FILE, or use "
            "`quartermaster user passwd` or `quartermaster user trust`."
        )
    if not (outcome.bookings or (passwords and waiting)):
        typer.echo("Nothing to change.")
    else:
        typer.echo(made)
        typer.echo("Applied." if outcome.is_applied else "Dry run: nothing was changed.")
