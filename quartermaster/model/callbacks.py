"""Messages that the site owes to others."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Endpoint:
    address: str
    # The XML of each WS-Addressing reference parameter, to be sent back as a header.
    parameters: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Decision:
    """Tells the initiator of a pending agreement what became of it."""

    to: Endpoint
    agreement_key: str
    agreement_id: str
    accepted: bool
    reason: str | None = None
    kind: Literal["decision"] = "decision"
