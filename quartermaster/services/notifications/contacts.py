"""Reading and changing where a person's notices go."""

from dataclasses import replace

from quartermaster.model.accounts import Account, Role
from quartermaster.model.errors import InvalidRequest, InvalidSite, NotAllowed, did_you_mean
from quartermaster.model.notices import (
    Contact,
    ContactChange,
    ContactChoices,
    NoticeSettings,
    is_address,
)
from quartermaster.model.time.zone_names import check_zone
from quartermaster.services.site import Site
from quartermaster.store.database import Repositories


def read_contact(site: Site, person: str) -> ContactChoices:
    with site.reading() as records:
        return _choices(records, _user(records, person))


def set_own_contact(site: Site, caller: Account, change: ContactChange) -> ContactChoices:
    """Change the caller's contact. A project's viewer may, and a read-only token may not."""
    caller.person.check_may_write()
    if caller.bound_to:
        # It could redirect the notices of the person's other projects.
        raise NotAllowed(f'This token is only for "{caller.bound_to}". Use one without a project.')
    return set_contact(site, caller.actor, change, caller.actor)


def set_contact(site: Site, person: str, change: ContactChange, actor: str) -> ContactChoices:
    with site.writing() as records:
        user = _user(records, person)
        change_contact(records, person, change)
        records.audit.add(actor, "user.notices", person)
        choices = _choices(records, user)
        records.commit()
    return choices


def change_contact(records: Repositories, person: str, change: ContactChange) -> None:
    """Check and store a change, in the caller's transaction."""
    records.accounts.lock(person)
    old = records.contacts.get(person)
    texts = {"address": change.address, "channel": change.channel, "timezone": change.timezone}
    given = {name: text.strip() or None for name, text in texts.items() if text is not None}
    if zone := given.get("timezone"):
        check_zone(zone)
    if address := given.get("address"):
        _check_address(address, records.settings.get().notices)
    if channel := given.get("channel"):
        _check_channel(channel, _channels(records, _user(records, person)))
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
    records.contacts.put(new)


def offer_address(records: Repositories, person: str, address: str) -> None:
    """Take an identity provider's address, unless it is unfit or one was chosen by hand."""
    records.accounts.lock(person)
    old = records.contacts.get(person)
    if is_address(address) and not old.address_is_chosen:
        records.contacts.put(replace(old, address=address))


def check_new_address(site: Site, address: str) -> None:
    with site.reading() as records:
        _check_address(address.strip(), records.settings.get().notices)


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


def _check_channel(channel: str, offered: tuple[str, ...]) -> None:
    if channel not in offered:
        cure = f"Pick from {', '.join(offered)}" if offered else "Ask the operator for one"
        # Not quoted, since it may be a secret URL.
        raise InvalidRequest(f"That is not the name of a channel that you may use. {cure}.")


def _user(records: Repositories, name: str) -> Account:
    if (user := records.accounts.get(name)) is None:
        known = [account.name for account in records.accounts.all()]
        raise InvalidSite(f'There is no user "{name}".{did_you_mean(name, known)}')
    if user.is_project:
        raise InvalidSite(f'"{name}" is a project, whose notices go to its members. Name one.')
    return user


def _channels(records: Repositories, user: Account) -> tuple[str, ...]:
    tenants = {user.name, *(each.project for each in records.memberships.of_user(user.name))}
    return tuple(
        name
        for name, channel in records.settings.get().notices.channels.items()
        if user.role is Role.OPERATOR or tenants.intersection(channel.tenants)
    )


def _choices(records: Repositories, user: Account) -> ContactChoices:
    settings, contact = records.settings.get().notices, records.contacts.get(user.name)
    contact = replace(contact, timezone=contact.timezone or settings.timezone)
    return ContactChoices(contact, settings.mail is not None, _channels(records, user))
