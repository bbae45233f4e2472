"""The `quote`, `availability` and `template` commands, which book nothing."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from quartermaster.cli.login import Login
from quartermaster.cli.options import Json, TimeZone
from quartermaster.cli.output import print_fields, print_json, print_table, utc_text
from quartermaster.cli.tenant.term_flags import check_starts, with_term_flags
from quartermaster.formats.parsing.times import parse_moment
from quartermaster.model import limits
from quartermaster.model.errors import InvalidRequest
from quartermaster.model.units import format_with_units

if TYPE_CHECKING:
    from quartermaster.model.agreements.agreement import Offer

_WEEK = timedelta(days=7)


@with_term_flags
def quote(offer: "Offer", *, login: Login, as_json: Json = False) -> None:
    """Ask when you could have this. Nothing is held."""
    from quartermaster.cli.tenant import picking

    check_starts(offer)
    with login.connect() as client:
        answers = picking.answers_in(client.quote(offer))
    picking.note_ignored_preference(offer.preference, answers[0].sites)
    if as_json:
        print_json([picking.answer_json(answer) | {"sites": answer.sites} for answer in answers])
    else:
        picking.print_answers(answers)


def availability(
    pool: Annotated[str, Argument(help="The pool's name.")],
    start: Annotated[str | None, Option(metavar="TIME", help="Else now.")] = None,
    end: Annotated[str | None, Option(metavar="TIME", help="Else a week after the start.")] = None,
    time_zone: TimeZone = None,
    *,
    login: Login,
    as_json: Json = False,
) -> None:
    """Show how much of a pool is still free, and when."""
    from quartermaster.formats.offers import later

    now = datetime.now(UTC).replace(microsecond=0)
    since = now if start is None else parse_moment(start, "--start", time_zone)
    until = later(since, _WEEK) if end is None else parse_moment(end, "--end", time_zone)
    with login.connect() as client:
        vacancies = client.availability(pool, since, until)
        if as_json:
            print_json(vacancies)
            return
        units = next((each.units for each in client.pools() if each.name == pool), "")
    rows = (
        [utc_text(v.start), utc_text(v.end), format_with_units(v.free, units)] for v in vacancies
    )
    print_table(["From", "To", "Free"], rows)


def template(
    file: Annotated[Path, Argument(help="A wsag:Template from any site, in XML.")],
    as_json: Json = False,
) -> None:
    """Check a WS-Agreement template, and list its terms and constraints."""
    from quartermaster.wire.agreement.outlines import check_template

    try:
        with file.open("rb") as stream:
            outline = check_template(stream.read(limits.BODY_BYTES + 1))
    except OSError as cause:
        raise InvalidRequest(f"{file} cannot be read: {cause.strerror}.") from None
    except InvalidRequest as error:
        raise InvalidRequest(f"{file}: {error}") from None
    if as_json:
        print_json({key: getattr(outline, key) for key in ("id", "name", "terms", "constraints")})
        return
    print_fields({"Template": outline.id, "Name": outline.name})
    typer.echo()
    terms = ([term.name, term.part, term.content] for term in outline.terms)
    print_table(["Term", "Part", "Content"], terms, empty="No terms.")
    typer.echo()
    constraints = ([each.name, each.location, each.rule] for each in outline.constraints)
    print_table(["Constraint", "Location", "Rule"], constraints, empty="No constraints.")
