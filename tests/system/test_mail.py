from dataclasses import replace
from datetime import UTC, datetime

from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.notices import ContactChange, NoticeKind
from quartermaster.model.settings import Settings
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.notifications.contacts import set_contact
from quartermaster.services.notifications.personal import tell
from tests.support.mail import smtp_server
from tests.support.parts import ALICE, DAY, HOUR, MINUTE, once
from tests.support.processes import eventually, launched
from tests.support.settings import apply_settings


def test_two_servers_send_each_notice_once_across_a_kill(site, site_url):
    now = datetime.now(UTC)
    part = replace(once(1), start=now + DAY, end=now + DAY + HOUR)
    agreement = create_agreement(site, ALICE, Offer((part,), name="run"), now)

    def send(headline):
        with site.writing() as records:
            tell(records, agreement, NoticeKind.TURN, headline, "Yours.", now - MINUTE)
            records.commit()
        eventually(is_sent)

    def is_sent():
        with site.reading() as records:
            return not records.personal_outbox.unsent()

    with smtp_server() as mailbox:
        apply_settings(site, Settings(notices=mailbox.settings()))
        set_contact(site, "alice", ContactChange(address="alice@example.org"), "test")
        flags = "--database", site_url, "--workers", 1
        with launched(*flags) as first:
            send("is first")
            with launched(*flags):
                send("is second")
                first.kill()
                send("is third")
    assert [mail["Subject"].split()[-1] for mail in mailbox.mails] == ["first", "second", "third"]
