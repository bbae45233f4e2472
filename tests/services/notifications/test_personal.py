from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import pytest
from aiosmtpd.smtp import AuthResult

from quartermaster.model.accounts import Account, Role
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.errors import InvalidRequest, Unavailable
from quartermaster.model.notices import MAIL, Channel, ContactChange, NoticeKind
from quartermaster.model.notifications import Event
from quartermaster.model.pools import Pool
from quartermaster.model.settings import Settings
from quartermaster.server.tasks.notice_sender import send_notices
from quartermaster.services.accounts import projects
from quartermaster.services.accounts.management import add_account
from quartermaster.services.agreements.approvals import approve, reject
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.capacity import maintenance
from quartermaster.services.capacity.pools import apply_pools
from quartermaster.services.notifications.contacts import offer_address, read_contact, set_contact
from quartermaster.services.notifications.dispatch import CLAIM, LULL, send_due
from quartermaster.services.notifications.personal import tell
from quartermaster.services.notifications.reminders import forget_old_notices, remind
from quartermaster.services.notifications.subscriptions import notify
from tests.support.mail import URL, chat_server, smtp_server
from tests.support.parts import ALICE, DAY, HOUR, MINUTE, MONDAY, daily, once
from tests.support.settings import apply_settings

# The rules are the same on both databases.
on_sqlite = pytest.mark.parametrize("dialect", ["sqlite"])


def change(site, person, **values):
    return set_contact(site, person, ContactChange(**values), "test")


@pytest.fixture
def mailbox(site):
    with smtp_server() as mailbox:
        apply_settings(site, Settings(notices=mailbox.settings()))
        change(site, "alice", address="alice@example.org", timezone="Asia/Tokyo")
        yield mailbox


@pytest.fixture
def post(site, mailbox):
    """The mails that a pass of the tasks sends."""

    def post(now):
        before = len(mailbox.mails)
        remind(site, now)
        send_notices(MAIL, site, now + LULL)
        return mailbox.mails[before:]

    return post


def queue(site, agreement, now, text="Yours.", kind=NoticeKind.TURN):
    with site.writing() as records:
        tell(records, agreement, kind, "is booked", text, now)
        records.commit()


def subjects(mails):
    return [mail["Subject"] for mail in mails]


def test_a_start_and_an_end_are_told_once_in_the_readers_zone(book, post):
    agreement = book(once(1), name="Génome run")
    assert post(MONDAY + 7 * HOUR) == []
    (mail,) = post(MONDAY + 8 * HOUR)
    assert (mail.to, mail["Subject"]) == (
        ["alice@example.org"],
        '"Génome run" of alice starts soon',
    )
    assert "from Mon 1 Feb 2027 18:00 JST to Tue 2 Feb 2027 02:00 JST" in mail.text
    assert f"{URL}/console/agreements/{agreement.key}" in mail.text
    assert post(MONDAY + 8.5 * HOUR) == post(MONDAY + 15 * HOUR) == []
    (mail,) = post(MONDAY + 16 * HOUR)
    assert "It ends at Tue 2 Feb 2027 02:00 JST" in mail.text
    assert post(MONDAY + 16.5 * HOUR) == []


@on_sqlite
def test_a_series_is_told_of_its_first_start_and_last_end_only(book, post):
    book(daily(1, days=8), name="daily")
    hours = [-1, *(day * 24 + hour for day in range(8) for hour in (8, 16, 23))]
    mails = [mail for hour in hours for mail in post(MONDAY + hour * HOUR)]
    assert subjects(mails) == ['"daily" of alice starts soon', '"daily" of alice ends soon']


@on_sqlite
def test_operators_hear_of_approvals_and_tenants_of_decisions(site, clock, mailbox, post):
    pools = [Pool("compute", capacity=8, units="nodes", approval=True)]
    apply_pools(site, pools, clock.now)
    apply_settings(site, Settings(notices=mailbox.settings()))
    add_account(site, "olga", None, Role.OPERATOR)
    change(site, "olga", address="olga@example.org")
    yes, no = (
        create_agreement(site, ALICE, Offer((once(1),), name=name), clock.now, may_wait=True)
        for name in ("yes", "no")
    )
    (mail,) = post(clock.now)
    assert (mail.to, mail["Subject"]) == (["olga@example.org"], "2 notices (approvals: 2)")
    approve(site, yes.key, clock.now)
    assert subjects(post(clock.now)) == ['"yes" of alice was approved']
    reject(site, no.key, "Too big", clock.now)
    (mail,) = post(clock.now)
    assert '"no" of alice was rejected.\nThe reason: Too big' in mail.text


@on_sqlite
def test_a_storm_is_one_digest_for_the_tenant_and_one_for_the_operator(site, clock, book, post):
    change(site, "bob", address="bob@example.org")
    add_account(site, "olga", None, Role.OPERATOR)
    change(site, "olga", address="olga@example.org")
    keys = [book(once(0.1)).key for _ in range(12)]
    maintenance.plan(site, "compute", MONDAY, None, clock.now, displace=True)
    assert post(clock.now - LULL / 2) == []
    mails = post(clock.now)
    assert sorted((mail.to, mail["Subject"]) for mail in mails) == [
        (["alice@example.org"], "12 notices (degraded: 12)"),
        (["olga@example.org"], "12 notices (at-risk: 12)"),
    ]
    assert all(key in mail.text for key in keys for mail in mails)


@on_sqlite
def test_a_slow_storm_is_paced_and_loses_nothing(site, clock, book, post):
    agreement, mails = book(once(1)), []
    for minute in range(12):
        queue(site, agreement, clock.now + minute * MINUTE)
        mails += post(clock.now + minute * MINUTE)
    assert len(mails) == 5
    assert subjects(post(clock.now + 16 * MINUTE)) == ["7 notices (turn: 7)"]


@on_sqlite
def test_a_low_allowance_is_not_told_at_every_burst(site, book, post):
    agreement = book(daily(1), name="web")
    for day in (1, 2, 8):
        with site.writing() as records:
            notify(records, agreement, Event.ALLOWANCE_LOW, "Low.", MONDAY + day * DAY)
            records.commit()
        assert len(post(MONDAY + day * DAY)) == (day != 2)


@on_sqlite
def test_a_projects_notices_go_to_its_current_members_who_want_them(site, clock, book, post):
    projects.add_project(site, "lab", clock.now)
    for name in ("carol", "dave"):
        add_account(site, name, None)
    for name in ("alice", "bob", "carol", "dave"):
        change(site, name, address=f"{name}@example.org")
    for name in ("alice", "bob", "carol"):
        projects.join(site, "lab", name, None, clock.now)
    change(site, "carol", off=frozenset({NoticeKind.TURN}))
    queue(site, book(once(1), by=Account("lab")), clock.now)
    projects.leave(site, "lab", "bob", clock.now)
    assert [mail.to for mail in post(clock.now)] == [["alice@example.org"]]


@on_sqlite
def test_a_dead_mail_server_loses_no_notice(site, clock, book, mailbox, post):
    agreement, mailbox.is_down = book(once(1)), True
    for minute in (0, 1, 3):
        queue(site, agreement, clock.now + minute * MINUTE)
        with pytest.raises(Unavailable, match="did not take"):
            post(clock.now + minute * MINUTE)
    mailbox.is_down = False
    assert post(clock.now + 3 * MINUTE) == []
    forget_old_notices(site, clock.now + HOUR)
    assert subjects(post(clock.now + HOUR)) == ["3 notices (turn: 3)"]
    assert post(clock.now + 2 * HOUR) == []


def test_racing_servers_remind_and_send_once(book, mailbox, post):
    book(once(1))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(post, [MONDAY + 8 * HOUR] * 4))
    assert [mail["Subject"].endswith("starts soon") for mail in mailbox.mails] == [True]


def test_a_message_whose_sender_was_killed_is_sent_by_another(site, clock, book, post):
    def killed(*_):
        raise SystemExit

    queue(site, book(once(1)), clock.now)
    with suppress(SystemExit):
        send_due(site, MAIL, killed, clock.now + LULL)
    assert post(clock.now) == []
    assert len(post(clock.now + CLAIM)) == 1
    forget_old_notices(site, clock.now + DAY)
    assert post(clock.now + DAY) == []


@on_sqlite
def test_users_text_stays_text_in_mail(site, clock, book, post):
    name = "=?utf-8?q?x=0ABcc:_e?= <b>"
    queue(site, book(once(1), name=name), clock.now, "<i>a</i>\r\n.\r\nBcc: eve@example.org")
    (mail,) = post(clock.now)
    assert (mail.to, mail["Bcc"]) == (["alice@example.org"], None)
    assert mail.get_content_type() == "text/plain"
    assert "x=0ABcc:_e?= <b>" in mail["Subject"]
    assert "<i>a</i>  .  Bcc: eve@example.org" in mail.text


@on_sqlite
@pytest.mark.parametrize("address", ["o'neil+gpu@example.org", "A.B_c-1@Mail.Example.org"])
def test_mail_reaches_the_address_as_it_was_given(site, clock, book, post, address):
    change(site, "alice", address=address)
    queue(site, book(once(1)), clock.now)
    assert [mail.to for mail in post(clock.now)] == [[address]]


@on_sqlite
def test_the_password_reaches_the_server_as_it_is_in_its_file(site, clock, book, tmp_path):
    (tmp_path / "smtp").write_bytes(b"p%40ss /?\r\n")

    def check(_server, _session, _envelope, _mechanism, given):
        return AuthResult(success=tuple(given) == (b"qm@x", b"p%40ss /?"), handled=False)

    with smtp_server(authenticator=check, auth_require_tls=False) as mailbox:
        notices = mailbox.settings(user="qm@x", password_file=str(tmp_path / "smtp"))
        apply_settings(site, Settings(notices=notices))
        change(site, "alice", address="alice@example.org")
        queue(site, book(once(1)), clock.now)
        send_notices(MAIL, site, clock.now + LULL)
    assert len(mailbox.mails) == 1


@on_sqlite
def test_an_address_is_one_plain_address_in_an_allowed_domain(site, mailbox):
    apply_settings(site, Settings(notices=mailbox.settings(domains=("example.org",))))
    for address in (
        "a@example.org?smtp=other.invalid",
        "a@example.org\nBcc: b@example.org",
        "a@example.org,b@example.org",
        "A <a@example.org>",
        "mailto://a@example.org",
        "a%other.invalid@example.org",
        "a@notexample.org",
    ):
        with pytest.raises(InvalidRequest):
            change(site, "alice", address=address)
    assert read_contact(site, "alice").contact.address == "alice@example.org"


@on_sqlite
def test_a_providers_address_yields_to_a_chosen_one(site, mailbox):
    with site.writing() as records:
        for person in ("alice", "bob"):
            offer_address(records, person, "old@example.org")
            offer_address(records, person, "new@example.org")
        records.commit()
    found = [read_contact(site, person).contact.address for person in ("alice", "bob")]
    assert found == ["alice@example.org", "new@example.org"]


@on_sqlite
def test_a_channel_gets_its_projects_notices_once_as_text(site, clock, book, mailbox, tmp_path):
    with chat_server() as (port, posts):
        (tmp_path / "url").write_text(f"json://127.0.0.1:{port}/hook\n")
        channels = {"chat": Channel(url_file=str(tmp_path / "url"), tenants=("lab",))}
        apply_settings(site, Settings(notices=replace(mailbox.settings(), channels=channels)))
        projects.add_project(site, "lab", clock.now)
        for channel in ("chat", f"json://127.0.0.1:{port}/mine"):
            with pytest.raises(InvalidRequest, match="channel that you may use"):
                change(site, "bob", channel=channel)
        for name in ("alice", "bob"):
            projects.join(site, "lab", name, None, clock.now)
            change(site, name, channel="chat")
        queue(site, book(once(1), name="private"), clock.now)
        queue(site, book(once(1), by=Account("lab"), name="@all <!here> [a](b)"), clock.now)
        send_notices("chat", site, clock.now + LULL)
    (post,) = posts
    assert post["title"].endswith("of lab is booked")
    assert not [mark for mark in ("@all", "<!here>", "](", "private") if mark in str(post)]


@on_sqlite
def test_a_channels_url_stays_out_of_the_log(site, clock, book, mailbox, tmp_path, caplog):
    (tmp_path / "url").write_text("unknown://s3cret-token")
    channels = {"chat": Channel(url_file=str(tmp_path / "url"), tenants=("alice",))}
    apply_settings(site, Settings(notices=replace(mailbox.settings(), channels=channels)))
    change(site, "alice", channel="chat")
    queue(site, book(once(1)), clock.now)
    with pytest.raises(Unavailable, match="no URL that Apprise knows") as error:
        send_notices("chat", site, clock.now + LULL)
    assert caplog.records
    assert "s3cret" not in caplog.text + str(error.value)
