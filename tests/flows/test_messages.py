"""Messages reach a mail server and a web server, both on loopback, and keep their secrets."""

import email
import email.policy
import logging
import os
import socket
import threading
from socketserver import StreamRequestHandler, TCPServer
from types import SimpleNamespace

import pytest

from seqmine.flows.notifying import notify_of_result, notifying_of_failure
from seqmine.settings import Settings


@pytest.fixture
def mailbox(inbox, monkeypatch):
    """The mails that reach a server which speaks just enough SMTP. Its URL joins the web server's."""
    mails = []

    class Handler(StreamRequestHandler):
        def handle(self):
            self.wfile.write(b"220 ready\r\n")
            for line in self.rfile:
                if line.upper().startswith(b"DATA"):
                    self.wfile.write(b"354 go on\r\n")
                    text = b"".join(iter(self.rfile.readline, b".\r\n"))
                    mails.append(email.message_from_bytes(text, policy=email.policy.default))
                self.wfile.write(b"221 bye\r\n" if line.upper().startswith(b"QUIT") else b"250 ok\r\n")

    with TCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"mailto://127.0.0.1:{server.server_address[1]}?from=nightly@example.com&to=analyst@example.com"
        monkeypatch.setenv("SEQMINE_NOTIFY", f"{url} {os.environ['SEQMINE_NOTIFY']}")
        yield mails
        server.shutdown()


def published(alerts=(), new=0):
    changes = {"new": new, "headline": "<b>café</b> > tea is new."}
    return SimpleNamespace(
        run_id="R1", manifest={"alerts": list(alerts), "changes": changes, "result": "9 patterns."}
    )


def test_a_failure_reaches_both_without_its_text(mailbox, inbox):
    with pytest.raises(ValueError, match="ann"), notifying_of_failure(Settings(name="shop")):
        raise ValueError("ann@example.com is not a time")
    (mail,), (post,) = mailbox, inbox
    assert (mail["To"], mail["Subject"]) == ("analyst@example.com", "seqmine shop: a run failed")
    for text in (mail.get_body(["plain"]).get_content(), post["message"]):
        assert "failed with ValueError" in text
        assert "ann@" not in text


@pytest.mark.parametrize(
    ("options", "run", "subjects"),
    [
        ({}, published(), []),
        ({}, published(new=1), []),
        ({}, published(["Rows fell."]), ["check the data"]),
        ({"notify_on": "change"}, published(["Rows fell."]), []),
        ({"notify_on": "change"}, published(new=1), ["patterns changed"]),
    ],
)
def test_only_what_was_asked_for_is_sent(mailbox, options, run, subjects):
    notify_of_result(Settings(**options), run)
    assert [mail["Subject"].partition(": ")[2] for mail in mailbox] == subjects


def test_an_items_name_stays_text_in_a_mail(mailbox):
    notify_of_result(Settings(notify_on="change"), published(new=1))
    (mail,) = mailbox
    assert "<b>café</b> > tea is new." in mail.get_body(["plain"]).get_content()
    assert not any(
        "<b>" in part.get_content() for part in mail.walk() if part.get_content_type() == "text/html"
    )


@pytest.mark.parametrize("url", ["json://127.0.0.1:{port}/secret-token", "nonsense://secret-token"])
def test_a_message_that_cannot_be_sent_is_a_warning_without_the_url(monkeypatch, caplog, url):
    monkeypatch.setattr(logging.getLogger("seqmine"), "propagate", True)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as unused, caplog.at_level(logging.INFO):
        unused.bind(("127.0.0.1", 0))
        monkeypatch.setenv("SEQMINE_NOTIFY", url.format(port=unused.getsockname()[1]))
        notify_of_result(Settings(), published(["Rows fell."]))
    assert ("could not be sent" in caplog.text, "secret-token" in caplog.text) == (True, False)
