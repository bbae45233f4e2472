"""The [broker] and [peers.NAME] tables of the site file."""

from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path

from pydantic import field_validator, model_validator

from quartermaster.formats.toml import Length, Section
from quartermaster.model.errors import InvalidRequest, InvalidSite, did_you_mean
from quartermaster.model.limits import check_identifier
from quartermaster.model.peers import Brokering, Peer, Selector

# Each is asked in a thread of its own.
_MOST_PEERS = 64
_DEEPEST = 8
# A client gives up after 30 seconds, and a booking asks and then commits.
_DEADLINES = timedelta(milliseconds=100), timedelta(seconds=25)


class PeerSection(Section):
    url: str
    user: str | None = None
    password_file: str | None = None
    certificate: str | None = None
    key: str | None = None
    trust: str | None = None
    tls_ca: str | None = None
    tls_certificate: str | None = None
    tls_key: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _refuse_a_password(cls, table: object) -> object:
        if isinstance(table, dict) and "password" in table:
            raise ValueError("Put the password in a file of its own, and name it in password_file.")
        return table

    @field_validator("*")
    @classmethod
    def _plain(cls, text: str) -> str:
        if not (text.strip() and text.isprintable()):
            raise ValueError("The text is empty or not printable. Correct or remove it.")
        return text

    def peer(self, name: str, folder: Path) -> Peer:
        """Paths are relative to `folder`, where the site file is."""
        from quartermaster.broker.peers.client import check_peer

        check_identifier(name, "The peer name")
        paths = self.model_dump(exclude={"url", "user"}, exclude_none=True)
        files = {key: str(folder / path) for key, path in paths.items()}
        peer = Peer(url=self.url.strip(), user=self.user, **files)
        try:
            check_peer(peer)
        except InvalidRequest as error:
            raise InvalidSite(f"peers.{name}: {error}") from None
        return peer


class BrokerSection(Section):
    selector: str = Brokering.selector.value
    deadline: Length = Brokering.deadline
    depth: int = Brokering.depth

    def brokering(self, peers: Mapping[str, PeerSection], folder: Path) -> Brokering:
        known = [selector.value for selector in Selector]
        rules = {
            f"broker.selector must be one of {', '.join(known)}."
            + did_you_mean(self.selector[:80], known): self.selector in known,
            'broker.deadline must be from 0.1 to 25 seconds. Write it like "PT5S".': (
                _DEADLINES[0] <= self.deadline <= _DEADLINES[1]
            ),
            f"broker.depth must be from 1 to {_DEEPEST}.": 1 <= self.depth <= _DEEPEST,
            f"The limit is {_MOST_PEERS} peers. Put some behind another broker.": (
                len(peers) <= _MOST_PEERS
            ),
        }
        for rule, holds in rules.items():
            if not holds:
                raise InvalidSite(rule)
        return Brokering(
            peers={name: section.peer(name, folder) for name, section in peers.items()},
            selector=Selector(self.selector),
            deadline=self.deadline,
            depth=self.depth,
        )
