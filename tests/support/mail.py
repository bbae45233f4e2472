"""A real SMTP server and a chat webhook, on loopback."""

import asyncio
import json
from contextlib import contextmanager
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

from aiosmtpd.smtp import SMTP

from quartermaster.model.notices import MailServer, NoticeSettings

URL = "https://capacity.example.org"


class Mailbox:
    def __init__(self):
        self.port, self.is_down, self.refusals = 0, False, 0
        # Each has the envelope's recipients as `to`, and its body as `text`.
        self.mails = []

    async def handle_DATA(self, _server, _session, envelope):
        if self.is_down:
            self.refusals += 1
            return "451 Try again later"
        mail = message_from_bytes(envelope.content, policy=policy.default)
        mail.to, mail.text = envelope.rcpt_tos, mail.get_content().replace("\r\n", "\n")
        self.mails.append(mail)
        return "250 OK"

    def settings(self, **options):
        server = {"host": "127.0.0.1", "sender": "qm@example.org", "security": "none"} | options
        return NoticeSettings(url=URL, mail=MailServer(port=self.port, **server))


@contextmanager
def smtp_server(**options):
    mailbox, loop = Mailbox(), asyncio.new_event_loop()
    listening = loop.create_server(
        lambda: SMTP(mailbox, hostname="localhost", loop=loop, **options), "127.0.0.1", 0
    )
    thread = Thread(target=loop.run_forever, daemon=True)
    thread.start()

    async def close():
        server.close()
        if sessions := asyncio.all_tasks() - {asyncio.current_task()}:
            await asyncio.wait(sessions, timeout=5)
        await asyncio.sleep(0)

    # All in the loop's own thread, since a browser's loop may be running in this one.
    server = asyncio.run_coroutine_threadsafe(listening, loop).result()
    mailbox.port = server.sockets[0].getsockname()[1]
    try:
        yield mailbox
    finally:
        asyncio.run_coroutine_threadsafe(close(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


@contextmanager
def chat_server():
    """Yield its port, and the list of what was posted."""
    posts = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.server_port, posts
        finally:
            server.shutdown()
