"""The key file: the secret, kept outside the database, that encrypts the site's signing key."""

import base64
import hashlib
import os
import secrets
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile

from cryptography.fernet import Fernet, InvalidToken
from sqlalchemy import URL

from quartermaster.model.errors import InvalidSite

KEY_FILE_NAME = "quartermaster.key"
_LEAST_BYTES = 32


@dataclass(frozen=True)
class KeyFile:
    path: Path
    # Whether servers on other hosts may have copies of it.
    is_shared: bool = False

    @classmethod
    def of(cls, database: URL) -> "KeyFile":
        is_shared = database.drivername != "sqlite"
        if chosen := os.environ.get("QUARTERMASTER_KEY_FILE"):
            path = Path(chosen)
        elif is_shared:
            state = os.environ.get("XDG_STATE_HOME") or "~/.local/state"
            path = Path(state, "quartermaster", KEY_FILE_NAME)
        else:
            path = Path(database.database or "").resolve().with_name(KEY_FILE_NAME)
        # Path.expanduser raises for a user who has no home.
        return cls(Path(os.path.expanduser(path)), is_shared)  # noqa: PTH111

    def encrypt(self, text: str) -> str:
        """Encrypt the text, and first make the file if there is none."""
        try:
            if not self.path.exists():
                self._create()
            secret = self._secret()
        except OSError as error:
            raise InvalidSite(
                f"Cannot use {self.path} as the site's key file: {error.strerror}. "
                "Set QUARTERMASTER_KEY_FILE to a lasting file that this user can read or make."
            ) from None
        if len(secret) < _LEAST_BYTES:
            raise InvalidSite(
                f"The key file {self.path} must hold at least {_LEAST_BYTES} random characters. "
                "Fill it with `openssl rand -base64 32`."
            )
        return _cipher(secret).encrypt(text.encode()).decode()

    def decrypt(self, token: str) -> str | None:
        """Return the text, or None if the file is missing, unreadable or another one."""
        try:
            return _cipher(self._secret()).decrypt(token).decode()
        except (OSError, InvalidToken):
            return None

    def _secret(self) -> bytes:
        return self.path.read_bytes().strip()

    def _create(self) -> None:
        folder = self.path.parent
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with NamedTemporaryFile(dir=folder, prefix=".key-", buffering=0) as draft:
            draft.write(base64.b64encode(secrets.token_bytes(_LEAST_BYTES)) + b"\n")
            if os.geteuid() == 0:
                # A command under sudo must not lock out the server, which owns the folder.
                os.fchown(draft.fileno(), folder.stat().st_uid, -1)
            os.fsync(draft)
            # Of two processes that make it at once, the first wins.
            with suppress(FileExistsError):
                os.link(draft.name, self.path)
        sync_folder(folder)


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _cipher(secret: bytes) -> Fernet:
    return Fernet(base64.urlsafe_b64encode(hashlib.sha256(secret).digest()))
