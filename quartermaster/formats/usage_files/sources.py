"""Find and open usage files, and limit how much is read at once."""

import gzip
import io
import os
import re
import unicodedata
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from quartermaster.model.errors import InvalidRequest
from quartermaster.model.limits import check_label

# Times by names. The history takes 8 bytes for each.
CELLS = 25_000_000
NAMES = 50_000
JOBS = 2_000_000
# Of one file, unpacked.
FILE_BYTES = 512 * 2**20
LINE_BYTES = 2 * 2**20

_ADVICE = "Use a shorter time, fewer machines or a longer step."
_GZIP = b"\x1f\x8b"
_PIECE_BYTES = 2**22


@dataclass(frozen=True)
class ReadContext:
    """The user's options (None means detect) and the notices gathered while reading."""

    time_zone: str | None
    day_first: bool | None
    decimal_comma: bool | None
    progress: Callable[[float], None]
    notices: list[str] = field(default_factory=list)
    # The headings and names to read. Empty means all.
    columns: Sequence[str] = ()

    def note(self, notice: str) -> None:
        if notice not in self.notices:
            self.notices.append(notice)


def natural_order(name: str) -> list[str]:
    """Return a sort key that puts vm2 before vm10."""
    return [piece.zfill(20) if piece.isdigit() else piece for piece in re.split(r"(\d+)", name)]


def stem_of(path: Path) -> str:
    return Path(path.name.removesuffix(".gz")).stem


def files_in(paths: Sequence[Path]) -> list[Path]:
    files: list[Path] = []
    for path in paths:
        try:
            found = [one for one in path.iterdir() if _may_hold_usage(one)]
        except OSError:
            # A file, or something that opening will explain.
            found = [path]
        if not found:
            raise InvalidRequest(f"The folder {path} holds no usage files. Name one that does.")
        files += sorted(found, key=lambda one: natural_order(one.name))
    # A file that is named twice, or also by its folder, is one file.
    return list({os.path.realpath(file): file for file in files}.values())


def _may_hold_usage(path: Path) -> bool:
    beside = path.name.lower().startswith((".", "~$", "readme", "license", "thumbs.db"))
    return path.is_file() and not beside


@dataclass
class Source:
    """A file's unpacked bytes, kept so that a later row can settle an ambiguous earlier one."""

    path: Path
    data: bytes
    reading: ReadContext
    position: int
    file_count: int

    @classmethod
    def open(cls, path: Path, reading: ReadContext, position: int, file_count: int) -> "Source":
        data = io.BytesIO()
        try:
            with path.open("rb") as file:
                stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == _GZIP else file
                while data.write(stream.read(_PIECE_BYTES)):
                    if data.tell() > FILE_BYTES:
                        raise InvalidRequest(
                            f"{path} holds more than {FILE_BYTES // 2**20} MiB of text, "
                            f"which is the limit. {_ADVICE}"
                        )
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise InvalidRequest(f"{path} is a damaged or cut gzip file. Copy it again.") from None
        except OSError as cause:
            raise InvalidRequest(f"{path} cannot be read: {cause.strerror}.") from None
        return cls(path, data.getvalue(), reading, position, file_count)

    def close(self) -> None:
        self.data = b""
        self.report(1)

    def report(self, share: float) -> None:
        self.reading.progress((self.position + share) / self.file_count)

    def text(self) -> Iterator[str]:
        try:
            yield from io.TextIOWrapper(io.BytesIO(self.data), encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise InvalidRequest(
                f"{self.path} is not UTF-8 text. Save it as UTF-8 (in a spreadsheet, CSV UTF-8)."
            ) from None

    def name(self, cell: str, line: int) -> str:
        """Check a name, and normalise it so that names that look the same are equal."""
        name = unicodedata.normalize("NFKC", cell).strip()
        try:
            check_label(name, "the name")
        except InvalidRequest as problem:
            raise self.fault(line, str(problem)) from None
        return name

    def fault(self, line: int, problem: str) -> InvalidRequest:
        return InvalidRequest(f"{self.path}, line {line}: {problem}")


def check_cells(cells: int, subject: str) -> None:
    if cells > CELLS:
        raise InvalidRequest(f"{subject} {cells:,} cells; the limit is {CELLS:,}. {_ADVICE}")


def check_names(names: int, subject: str) -> None:
    if names > NAMES:
        raise InvalidRequest(f"{subject} more than {NAMES:,} names, which is the limit. {_ADVICE}")
