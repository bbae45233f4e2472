"""Rules for the names that users choose."""

import re

from quartermaster.model import limits
from quartermaster.model.errors import InvalidOffer, InvalidSite

_IDENTIFIER = re.compile(r"[A-Za-z0-9][A-Za-z0-9._@-]{0,63}")


def check_identifier(name: str, field: str) -> None:
    """Pools and accounts appear in URIs and in Basic credentials, so their names are plain."""
    if not _IDENTIFIER.fullmatch(name):
        raise InvalidSite(
            f"{field} {name[:80]!r} is not allowed. Use up to 64 letters, digits and . _ @ -, "
            "starting with a letter or a digit."
        )


def check_label(text: str, field: str) -> None:
    if not text.strip() or len(text) > limits.NAME_LENGTH:
        raise InvalidOffer(f"{field} must have 1 to {limits.NAME_LENGTH} characters.")
    if re.search("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", text):
        raise InvalidOffer(f"{field} {text!r} holds a control character. Use one line of text.")
