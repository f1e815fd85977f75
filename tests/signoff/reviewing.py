import csv
import http.client
import re
import threading
from contextlib import contextmanager
from html import unescape
from urllib.parse import urlencode

from auditor.record.bundle import open_bundle
from auditor.signoff.review.flow import Review
from auditor.signoff.review.server import ReviewServer
from tests.signoff.helpers import (
    SHORT_REPORT,
)

DECISION = {"reviewer": "Example Reviewer", "reason": "Seen", "decision": "legitimate"}


@contextmanager
def serving(bundle, templates=SHORT_REPORT):
    with ReviewServer(Review(open_bundle(bundle), templates)) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def request(server, page, form=None, *, root=None, **headers):
    usual = {"Origin": f"http://127.0.0.1:{server.port}"} if form is not None else {}
    sent = {name: value for name, value in (usual | headers).items() if value is not None}
    connection = http.client.HTTPConnection("127.0.0.1", server.port)
    method, body = ("GET", None) if form is None else ("POST", urlencode(form))
    connection.request(method, (root or server.root) + page, body, sent)
    response = connection.getresponse()
    with response:
        return response.status, response.read().decode(errors="replace"), response.headers


def ask(server, page, form=None, **options):
    """The status and text of the page where a browser would end up."""
    status, text, headers = request(server, page, form, **options)
    if status == 303:
        return ask(server, headers["Location"].removeprefix(server.root).partition("#")[0])
    return status, text


def hidden(server, page):
    fields = re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', ask(server, page)[1])
    return {name: unescape(value) for name, value in fields}


def answer(server, page, form):
    """Open a page, and send its form."""
    return ask(server, page, hidden(server, page) | form)


def rows(file):
    return list(csv.reader(file.read_text(encoding="utf-8-sig").splitlines()))
