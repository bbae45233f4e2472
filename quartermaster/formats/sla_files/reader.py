"""Usage SLAs as TOML tables, and in other files, each recognised by its content."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator

from quartermaster.formats.sla_files.gruber import EXAMPLE, read_tuples
from quartermaster.formats.sla_files.maui import is_maui, read_maui
from quartermaster.formats.sla_files.statements import (
    Notify,
    Place,
    StatedLimit,
    Statement,
    read_resource,
)
from quartermaster.formats.sla_files.ws_agreement import read_sla_terms
from quartermaster.formats.toml import Section, Typed
from quartermaster.model import limits
from quartermaster.model.errors import InvalidSite
from quartermaster.model.sharing import Policy


def _policy(word: object) -> Policy:
    try:
        return Policy(re.sub("[ _]", "-", str(word).strip().lower()))
    except ValueError:
        raise ValueError(f"{word!r:.80} is none of {', '.join(Policy)}.") from None


PolicyName = Annotated[Policy, BeforeValidator(_policy)]


class _LimitTable(Section):
    interval: Typed
    share: Typed


class SlaTable(Section):
    """One of the [[slas]] of a site file or a scenario."""

    pool: str | None = None
    resource: str | None = None
    consumer: str
    policy: PolicyName | None = None
    epoch: _LimitTable | None = None
    burst: _LimitTable | None = None

    def statement(self, place: Place) -> Statement:
        with place.blamed():
            if (self.pool is None) == (self.resource is None):
                raise InvalidSite("Give either a pool, or a resource: CPU, NET or STORAGE.")
            return Statement(
                place=place,
                subject=read_resource(self.resource or "") if self.pool is None else self.pool,
                consumer=self.consumer,
                policy=self.policy,
                epoch=StatedLimit(**dict(self.epoch)) if self.epoch else None,
                burst=StatedLimit(**dict(self.burst)) if self.burst else None,
            )


def read_statements(path: Path, notify: Notify) -> list[Statement]:
    try:
        with path.open("rb") as file:
            data = file.read(limits.BODY_BYTES + 1)
    except OSError as cause:
        raise InvalidSite(f"{path} cannot be read: {cause.strerror}.") from None
    if len(data) > limits.BODY_BYTES:
        raise InvalidSite(f"{path} is past the limit of {limits.BODY_BYTES >> 20} MiB. Split it.")
    # What a rule needs is ASCII, so a comment in another encoding does no harm.
    text = "\n".join(data.decode("utf-8-sig", "replace").replace("\r\n", "\n").split("\r"))
    if text.lstrip().startswith("<"):
        statements = list(read_sla_terms(data, path, notify))
    elif "\0" in text:
        raise InvalidSite(f"{path} is not UTF-8 text. Save it as UTF-8.")
    elif is_maui(text):
        statements = read_maui(text, path, notify)
    else:
        statements = list(read_tuples(text, path))
    if not statements:
        raise InvalidSite(
            f"{path} holds no usage SLA. It needs tuples like {EXAMPLE}, Maui lines like "
            "GROUPCFG[vo0] FSTARGET=15, or guarantee terms whose KPIName is CPU, NET or STORAGE."
        )
    return statements
