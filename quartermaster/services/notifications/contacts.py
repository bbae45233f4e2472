"""Reading and changing where a person's notices go."""

from dataclasses import replace

from quartermaster.model.errors import InvalidRequest
from quartermaster.model.notices import Contact, ContactChange, NoticeSettings, is_address
from quartermaster.model.time.zone_names import check_zone
from quartermaster.store.database import Repositories


def change_contact(records: Repositories, person: str, change: ContactChange) -> Contact:
    """Check and store a change, in the caller's transaction."""
    records.accounts.lock(person)
    old = records.contacts.get(person)
    texts = {"address": change.address, "channel": change.channel, "timezone": change.timezone}
    given = {name: text.strip() or None for name, text in texts.items() if text is not None}
    # With "all" on one side, the kinds on the other are its exceptions.
    wider_on = change.on > change.off
    off = (old.off - change.on) | change.off if wider_on else (old.off | change.off) - change.on
    new = Contact(
        person=person,
        address=given.get("address", old.address),
        address_is_chosen=old.address_is_chosen or "address" in given,
        channel=given.get("channel", old.channel),
        timezone=given.get("timezone", old.timezone),
        off=off,
    )
    if zone := given.get("timezone"):
        check_zone(zone)
    if address := given.get("address"):
        _check_address(address, records.settings.get().notices)
    records.contacts.put(new)
    return new


def offer_address(records: Repositories, person: str, address: str) -> None:
    """Take an identity provider's address, unless it is unfit or one was chosen by hand."""
    records.accounts.lock(person)
    old = records.contacts.get(person)
    if is_address(address) and not old.address_is_chosen:
        records.contacts.put(replace(old, address=address))


def _check_address(address: str, settings: NoticeSettings) -> None:
    if not is_address(address):
        raise InvalidRequest(
            f"{address!r:.80} is not a mail address. Give one, like ada@example.org."
        )
    if settings.mail and not settings.mail.serves(address):
        raise InvalidRequest(
            f"This site sends mail only to {', '.join(settings.mail.domains)}. "
            "Give an address there."
        )
