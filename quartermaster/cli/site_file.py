"""The operator's description of a site."""

from pathlib import Path

from quartermaster.cli.files import Section, read_file
from quartermaster.model.errors import InvalidSite
from quartermaster.model.pools import Pool


class PoolSection(Section):
    capacity: float
    units: str
    assurance: float = Pool.assurance
    correlation: float = Pool.correlation
    description: str = Pool.description


class SiteFile(Section):
    # Required, so that an empty file does not remove every pool.
    pools: dict[str, PoolSection]


def read_pools(path: Path) -> list[Pool]:
    sections = read_file(path, SiteFile, InvalidSite).pools
    return [Pool(name, **section.model_dump()) for name, section in sections.items()]
