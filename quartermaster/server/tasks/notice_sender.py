"""Sends people's notices through Apprise, which is loaded only at a site that has some."""

import logging
from datetime import datetime
from pathlib import Path

from apprise import Apprise, AppriseAsset, NotifyFormat
from apprise.plugins.email import NotifyEmail

from quartermaster.model.errors import Unavailable
from quartermaster.model.notices import MAIL, Contact, MailServer, NoticeSettings
from quartermaster.services.notifications.dispatch import send_due
from quartermaster.services.notifications.wording import Message
from quartermaster.services.site import Site

# Even its warnings can quote a channel's URL.
logging.getLogger("apprise").propagate = False
logging.getLogger("apprise").addHandler(logging.NullHandler())

_MODES = {"starttls": "starttls", "tls": "ssl", "none": "insecure"}
# A server that takes a message and answers later than this gets it again.
_MAIL_SECONDS = 15


def send_notices(route: str, site: Site, now: datetime) -> None:
    send_due(site, route, send, now)


def send(settings: NoticeSettings, route: str, reader: Contact, message: Message) -> None:
    asset = AppriseAsset(
        app_id="Quartermaster",
        app_desc="Quartermaster",
        app_url=settings.url,
        image_url_mask="",
        image_url_logo="",
        async_mode=False,
        http_redirects=False,
    )
    apprise = Apprise(asset=asset)
    if route == MAIL and settings.mail:
        apprise.add(_mail_to(reader, settings.mail, asset))
        failure = (
            f"The mail server {settings.mail.host} did not take the message. Check that it runs, "
            "the settings under [notices.mail], and the person's address."
        )
    else:
        path = settings.channels[route].url_file
        if not apprise.add(_secret(path)):
            raise Unavailable(f"{path} holds no URL that Apprise knows. Correct it.")
        failure = f"The chat service did not take the message. Check the URL in {path}."
    if not apprise.notify(message.body, message.subject, body_format=NotifyFormat.TEXT):
        raise Unavailable(failure)


def _mail_to(reader: Contact, server: MailServer, asset: AppriseAsset) -> NotifyEmail:
    """Build the service from values, so that no address is ever parsed as part of a URL."""
    service = NotifyEmail(  # type: ignore[no-untyped-call]
        host=server.sender.rpartition("@")[2],
        smtp_host=server.host,
        port=server.port,
        secure_mode=_MODES[server.security],
        from_addr=f"Quartermaster <{server.sender}>",
        # RFC 3834: no out-of-office replies.
        headers={"Auto-Submitted": "auto-generated"},
        format=NotifyFormat.TEXT,
        cto=_MAIL_SECONDS,
        asset=asset,
    )
    # Its constructor would decode % in a password, and read o'neil@… as neil@….
    service.user = server.user
    service.password = server.password_file and _secret(server.password_file)
    service.targets = [(False, reader.address)]
    return service


def _secret(path: str) -> str:
    """Read the secret for each message, so that it can be rotated."""
    try:
        return Path(path).read_text(encoding="utf-8-sig").strip("\n")
    except OSError as error:
        raise Unavailable(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise Unavailable(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
