"""Read and write GetNoticeSettings and SetNoticeSettings."""

from quartermaster.model.limits import check_label
from quartermaster.model.notices import Contact, ContactChange, ContactChoices, read_kinds
from quartermaster.wire.elements import Element, add, add_optional, new, text_of
from quartermaster.wire.namespaces import QMB

GET_NOTICE_SETTINGS, SET_NOTICE_SETTINGS = QMB("GetNoticeSettings"), QMB("SetNoticeSettings")


def write_change(change: ContactChange) -> Element:
    message = new(SET_NOTICE_SETTINGS)
    texts = {"email": change.address, "channel": change.channel, "timeZone": change.timezone}
    for name, text in texts.items():
        if text:
            check_label(text, name)
        add_optional(message, QMB(name), text)
    for name, kinds in (("off", change.off), ("on", change.on)):
        for kind in sorted(kinds):
            add(message, QMB(name), kind)
    return message


def read_change(message: Element) -> ContactChange:
    return ContactChange(
        address=message.findtext(QMB("email")),
        channel=message.findtext(QMB("channel")),
        timezone=message.findtext(QMB("timeZone")),
        off=read_kinds(_texts(message, "off")),
        on=read_kinds(_texts(message, "on")),
    )


def write_choices(request: str, choices: ContactChoices) -> Element:
    reply, contact = new(f"{request}Response"), choices.contact
    add(reply, QMB("user"), contact.person)
    add_optional(reply, QMB("email"), contact.address)
    add_optional(reply, QMB("channel"), contact.channel)
    add_optional(reply, QMB("timeZone"), contact.timezone)
    for kind in sorted(contact.off):
        add(reply, QMB("off"), kind)
    add(reply, QMB("sendsMail"), choices.sends_mail)
    for channel in choices.channels:
        add(reply, QMB("offeredChannel"), channel)
    return reply


def read_choices(reply: Element) -> ContactChoices:
    contact = Contact(
        person=text_of(reply, QMB("user")),
        address=reply.findtext(QMB("email")),
        channel=reply.findtext(QMB("channel")),
        timezone=reply.findtext(QMB("timeZone")),
        off=read_kinds(_texts(reply, "off")),
    )
    sends_mail = text_of(reply, QMB("sendsMail")) == "true"
    return ContactChoices(contact, sends_mail, tuple(_texts(reply, "offeredChannel")))


def _texts(parent: Element, name: str) -> list[str]:
    return [each.text or "" for each in parent.iterfind(QMB(name))]
