"""Writing pools as the tables of a site file."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from datetime import timedelta

import tomli_w

from quartermaster.model.delivery.enforcement import Setup
from quartermaster.model.pools import Pool
from quartermaster.model.time.text import format_duration


def site_tables(pools: Sequence[Pool], setups: Mapping[str, Setup] | None = None) -> str:
    tables = {pool.name: _table(asdict(pool) | {"name": None}) for pool in pools}
    for name, setup in (setups or {}).items():
        values = asdict(setup)
        chosen = {f.name: values[f.name] for f in fields(setup) if values[f.name] != f.default}
        tables[name]["enforcement"] = _table({"kind": setup.kind} | chosen)
    return tomli_w.dumps({"pools": tables})


def _table(values: dict[str, object]) -> dict[str, object]:
    """Convert values to a TOML table, leaving out those that are not set."""
    table: dict[str, object] = {}
    for key, value in values.items():
        if isinstance(value, dict):
            value = _table(value)
        elif isinstance(value, timedelta):
            value = format_duration(value)
        elif isinstance(value, float) and value.is_integer():
            value = int(value)
        if value is not False and value not in (None, "", {}):
            table[key] = value
    return table
