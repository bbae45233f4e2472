"""Check the times in the wsse:Security header of a request that is not signed."""

from datetime import datetime, timedelta

from quartermaster.model.errors import InvalidRequest, NotAuthenticated
from quartermaster.model.time.text import format_time
from quartermaster.wire.elements import Element, local_name, read_optional_time
from quartermaster.wire.namespaces import WSSE, WSU
from quartermaster.wire.security.envelopes import FRESH_FOR

_CLOCK_SKEW = timedelta(minutes=5)


def check_times(security: Element, now: datetime) -> None:
    """Raise NotAuthenticated if a wsu:Timestamp or a UsernameToken is not for this time."""
    for dated in security.iterchildren(WSU("Timestamp"), WSSE("UsernameToken")):
        name = local_name(dated)
        try:
            created = read_optional_time(dated, WSU("Created"))
            expires = read_optional_time(dated, WSU("Expires"))
        except InvalidRequest as error:
            raise NotAuthenticated(f"The {name} has a bad time. {error}") from None
        if created and created > now + _CLOCK_SKEW:
            problem = f"was created at {format_time(created)}, which lies ahead"
        elif expires and expires <= now - _CLOCK_SKEW:
            problem = f"expired at {format_time(expires)}"
        elif created and not expires and created <= now - FRESH_FOR - _CLOCK_SKEW:
            problem = f"from {format_time(created)} has expired"
        else:
            continue
        raise NotAuthenticated(
            f"The {name} {problem}; it is {format_time(now)} here. "
            "Check your clock, and send a new one."
        )
