"""The [broker] and [peers.NAME] tables of the site file."""

from collections.abc import Mapping
from pathlib import Path

from pydantic import field_validator

from quartermaster.formats.toml import Length, Section
from quartermaster.model.errors import InvalidSite, did_you_mean
from quartermaster.model.peers import Brokering, Peer, Selector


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

    @field_validator("*")
    @classmethod
    def _check_printable(cls, text: str) -> str:
        if not (text.strip() and text.isprintable()):
            raise ValueError("The text is empty or not printable. Correct or remove it.")
        return text

    def peer(self, folder: Path) -> Peer:
        """Return the peer, with paths resolved against `folder`, where the site file is."""
        paths = self.model_dump(exclude={"url", "user"}, exclude_none=True)
        files = {key: str(folder / path) for key, path in paths.items()}
        return Peer(url=self.url.strip(), user=self.user, **files)


class BrokerSection(Section):
    selector: str = Brokering.selector.value
    deadline: Length = Brokering.deadline
    depth: int = Brokering.depth

    def brokering(self, peers: Mapping[str, PeerSection], folder: Path) -> Brokering:
        known = [selector.value for selector in Selector]
        if self.selector not in known:
            hint = did_you_mean(self.selector[:80], known)
            raise InvalidSite(f"broker.selector must be one of {', '.join(known)}.{hint}")
        return Brokering(
            peers={name: section.peer(folder) for name, section in peers.items()},
            selector=Selector(self.selector),
            deadline=self.deadline,
            depth=self.depth,
        )
