"""Read a GLUE directory dump."""

import io
from pathlib import Path

from quartermaster.cli.output import print_note, visible
from quartermaster.formats.glue.entities import Entity
from quartermaster.formats.glue.ldif import read_ldif
from quartermaster.formats.glue.listings import Listing, listings_in
from quartermaster.formats.glue.xml import read_xml
from quartermaster.model.errors import InvalidRequest

FILE_BYTES = 32 * 1024 * 1024
# What can stand before the first "<" of an XML file: a byte order mark, and space.
_BEFORE_XML = b"\xef\xbb\xbf\xfe\xff\0 \t\r\n"


def read_directory(path: Path) -> list[Listing]:
    """Return the pools that a GLUE file lists. What is left out is noted on standard error."""
    notes: list[str] = []
    try:
        with path.open("rb") as stream:
            listings = listings_in(_entities(stream.read(FILE_BYTES + 1), notes), notes)
    except OSError as cause:
        raise InvalidRequest(f"{path} cannot be read: {cause.strerror}.") from None
    except UnicodeDecodeError:
        raise InvalidRequest(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except InvalidRequest as error:
        raise InvalidRequest(f"{path}: {error}") from None
    for text in dict.fromkeys(notes):
        print_directory_note(text)
    if not listings:
        raise InvalidRequest(
            f"{path} describes no pool that can be read. It needs an ExecutionEnvironment or a "
            "StorageServiceCapacity of GLUE 2.0, or (in LDIF) a GlueSubCluster or a GlueSE."
        )
    return listings


def print_directory_note(text: str) -> None:
    print_note(visible(text[:600]))


def _entities(content: bytes, notes: list[str]) -> list[Entity]:
    if len(content) > FILE_BYTES:
        raise InvalidRequest(
            f"It is larger than {FILE_BYTES // 2**20} MiB, which is the limit. "
            "Dump one site at a time."
        )
    if content.lstrip(_BEFORE_XML).startswith(b"<"):
        return read_xml(content)
    return read_ldif(io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig").read(), notes)
