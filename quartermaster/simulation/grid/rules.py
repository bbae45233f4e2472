"""Read each simulated site's usage SLAs from a scenario's tables and the files that it names."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from quartermaster.formats.sla_files.gruber import EXAMPLE
from quartermaster.formats.sla_files.providers import at_site
from quartermaster.formats.sla_files.reader import SlaTable, read_statements
from quartermaster.formats.sla_files.slas import sla_of
from quartermaster.formats.sla_files.statements import Notify, Place, Resource, Statement
from quartermaster.model.errors import InvalidRequest, InvalidSite, did_you_mean
from quartermaster.model.sharing import Sla
from quartermaster.model.site_rules import check_together

Placed = tuple[Place, Sla]


def written_rules(
    tables: Sequence[SlaTable], sites: Collection[str], consumers: Collection[str]
) -> Iterator[Placed]:
    for nth, table in enumerate(tables, 1):
        if table.pool is not None and table.pool not in sites:
            raise InvalidRequest(
                f"slas[{nth}].pool: {table.pool!r:.80} is not in [sites]."
                f"{did_you_mean(table.pool[:80], sites)} Name a site, or none for all of them."
            )
        if table.consumer not in consumers:
            raise InvalidRequest(
                f'slas[{nth}].consumer: "{table.consumer}" has no jobs.'
                f"{did_you_mean(table.consumer, consumers)} "
                f"The consumers are {', '.join(sorted(consumers)):.200}."
            )
        if table.pool is None and table.resource is None:
            table = table.model_copy(update={"resource": Resource.CPU})
        statement = table.statement(Place(f"slas[{nth}]"))
        if statement.subject is not Resource.CPU and table.pool is None:
            raise InvalidRequest(f'slas[{nth}].resource: Only "CPU" is simulated. Remove the rule.')
        for site in sites if table.pool is None else [table.pool]:
            yield statement.place, sla_of(statement, site, None)


def imported_rules(
    paths: Sequence[Path], sites: Collection[str], consumers: Collection[str], notify: Notify
) -> Iterator[Placed]:
    statements: list[Statement] = []
    for nth, path in enumerate(paths, 1):
        with Place(f"sla_files[{nth}]").blamed():
            statements += _of_cpus(path, notify)
    by_key = {site.casefold(): site for site in sites}
    providers = {name.casefold() for name in (*consumers, *(s.consumer for s in statements))}
    for statement in statements:
        first = statement.provider.partition("/")[0].casefold()
        if first and first not in by_key and first not in providers:
            raise InvalidRequest(
                f"{statement.place}: the provider {statement.provider!r:.80} is neither in [sites] "
                f"nor a consumer.{did_you_mean(first[:80], sites)} Add it, or remove the rule."
            )
    for site in sites:
        here = [s for s in statements if by_key.get(s.provider.casefold(), site) == site]
        for statement in at_site(here, site, consumers, notify):
            if statement.consumer not in consumers:
                notify(f'"{statement.consumer}" has a rule but no jobs.')
            yield statement.place, sla_of(statement, site, None)


def by_site(rules: Iterable[Placed], sites: Iterable[str]) -> dict[str, list[Sla]]:
    """Group the rules by site, refusing a combination that a real site would refuse."""
    check_together(rules := list(rules))
    slas: dict[str, list[Sla]] = {site: [] for site in sites}
    for _, sla in rules:
        slas[sla.pool].append(sla)
    return slas


def _of_cpus(path: Path, notify: Notify) -> list[Statement]:
    found = read_statements(path, notify)
    if not (of_cpus := [statement for statement in found if statement.subject is Resource.CPU]):
        raise InvalidSite(f"{path} has no rule for CPU. Write one like {EXAMPLE}.")
    if len(of_cpus) < len(found):
        notify(f"The rules for NET and STORAGE in {path} are passed over.")
    return of_cpus
