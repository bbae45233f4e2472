"""What a tenant can do with one agreement."""

from contextlib import suppress
from datetime import datetime, timedelta
from typing import Self

from quartermaster.client.operations import Operations
from quartermaster.model.agreements import Agreement
from quartermaster.model.errors import ResourceUnknown, Unavailable


class AgreementHandle:
    """Comes from `Client.reserve` or `Client.agreement`. It caches nothing."""

    def __init__(self, operations: Operations, key: str) -> None:
        self._operations = operations
        self.key = key
        self.address = operations.address_of(key)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.address}>"

    def read(self) -> Agreement:
        return self._operations.read(self.key)

    def renew(self, until: datetime | timedelta | None = None) -> datetime | None:
        """Set the termination time and return the one granted. None is as long as it can live."""
        return self._operations.set_termination_time(self.key, until)

    def terminate(self, *, reason: str | None = None) -> None:
        """Free the capacity. The agreement can still be read, as Terminated."""
        self._operations.terminate(self.key, reason)

    def destroy(self) -> None:
        """Free the capacity and forget the agreement."""
        self._operations.destroy(self.key)


class Hold(AgreementHandle):
    """Leaving its `with` block destroys it, unless it was committed."""

    _committed = False

    def commit(self) -> None:
        """Keep it to its end. Raises ResourceUnknown if the hold has run out."""
        self.renew()
        self._committed = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not self._committed:
            # Either it has run out already, or it will.
            with suppress(ResourceUnknown, Unavailable):
                self.destroy()
