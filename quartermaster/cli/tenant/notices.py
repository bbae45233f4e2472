"""The `notices` command, and the flags and output that `user notices` shares with it."""

from typing import Annotated

from typer import Option

from quartermaster.cli.login import Login
from quartermaster.cli.options import Json
from quartermaster.cli.output import print_result, visible
from quartermaster.model.notices import ContactChange, ContactChoices, NoticeKind, read_kinds

Email = Annotated[str | None, Option(metavar="ADDRESS", help="Where mail goes, or none.")]
Channel = Annotated[str | None, Option(metavar="NAME", help="One of the site's chats, or none.")]
Timezone = Annotated[str | None, Option(metavar="ZONE", help="Like Europe/Berlin, or none.")]
Off = Annotated[list[str] | None, Option(metavar="KIND", help=f"{', '.join(NoticeKind)} or all.")]
On = Annotated[list[str] | None, Option(metavar="KIND", help="Turn a kind on again.")]


def notices(
    email: Email = None,
    channel: Channel = None,
    timezone: Timezone = None,
    off: Off = None,
    on: On = None,
    *,
    login: Login,
    as_json: Json = False,
) -> None:
    """Show or change where your notices go, their time zone, and which kinds you get."""
    change = read_change(email, channel, timezone, off, on)
    with login.connect() as client:
        print_choices(client.notice_settings(change), as_json)


def read_change(
    email: Email, channel: Channel, timezone: Timezone, off: Off, on: On
) -> ContactChange:
    def value(text: str | None) -> str | None:
        return "" if text and text.lower() == "none" else text

    return ContactChange(
        address=value(email),
        channel=value(channel),
        timezone=value(timezone),
        off=read_kinds(off or []),
        on=read_kinds(on or []),
    )


def print_choices(choices: ContactChoices, as_json: bool) -> None:
    contact = choices.contact
    view = {
        "user": contact.person,
        "email": contact.address,
        "channel": contact.channel,
        "timezone": contact.timezone,
        "off": sorted(contact.off),
        "sends_mail": choices.sends_mail,
        "channels": choices.channels,
    }
    no_mail = "" if choices.sends_mail else " (this site sends no mail)"
    offered = f" (offered: {', '.join(choices.channels)})" if choices.channels else ""
    lines = [
        f"Mail:        {contact.address or 'none'}{no_mail}",
        f"Channel:     {contact.channel or 'none'}{offered}",
        f"Time zone:   {contact.timezone}",
        f"Turned off:  {', '.join(sorted(contact.off)) or 'nothing'}",
    ]
    print_result(view, "\n".join(map(visible, lines)), as_json)
