"""The review's web server, for one person on this computer."""

import hmac
import secrets
import threading
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from urllib.parse import parse_qsl, unquote

from auditor.errors import AuditorError, InputError
from auditor.record.bundle import RECORD_PDF, REPORT_HTML
from auditor.signoff.review.flow import Review
from auditor.signoff.review.pages import NoSuchPageError, Page, Pages, Redirect
from auditor.signoff.sign import Signed

_MAX_FORM_BYTES = 200_000
# Whoever made the bundle wrote the report, so it gets no script and no share in this origin.
_REPORT_POLICY = "img-src data:; font-src data:; style-src 'unsafe-inline'; sandbox"


class ReviewServer(ThreadingHTTPServer):
    request_queue_size = 64  # A page asks for all its pictures at once.

    def __init__(
        self, review: Review, port: int = 0, on_signed: Callable[[Signed], None] | None = None
    ) -> None:
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise InputError(
                f"Port {port} cannot be used ({error.strerror}). Choose another with --port."
            ) from error
        self.port = self.server_address[1]
        # The token is in the path, since a cookie would go to every other port of this host.
        self.root = f"/{secrets.token_urlsafe(24)}/"
        self.nonce = secrets.token_urlsafe(16)
        self.url = f"http://127.0.0.1:{self.port}{self.root}"
        self.pages = Pages(review, root=self.root, nonce=self.nonce, on_signed=on_signed)
        self.one_at_a_time = threading.Lock()

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # HTTPServer would also look this computer's name up.


class _Handler(BaseHTTPRequestHandler):
    server: ReviewServer
    timeout = 30

    def do_GET(self) -> None:
        if (page := self._admit(needs_origin=False)) is not None:
            self._answer(page, None)

    def do_POST(self) -> None:
        if (page := self._admit(needs_origin=True)) is None:
            return
        length = self.headers.get("Content-Length", "0")
        if not (length.isdecimal() and len(length) < 9 and int(length) <= _MAX_FORM_BYTES):
            self._send(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, b"That is too much text.")
            return
        body = self.rfile.read(int(length)).decode(errors="replace")
        self._answer(page, dict(parse_qsl(body, keep_blank_values=True)))

    def _admit(self, *, needs_origin: bool) -> str | None:
        """Return the page that is asked for, unless another site or user could be asking."""
        host, origin, root = self.headers.get("Host"), self.headers.get("Origin"), self.server.root
        ours = host in {f"127.0.0.1:{self.server.port}", f"localhost:{self.server.port}"}
        same_origin = origin == f"http://{host}" or (origin is None and not needs_origin)
        token = hmac.compare_digest(self.path[: len(root)].encode(), root.encode())
        if ours and same_origin and token:
            return self.path[len(root) :].partition("?")[0]
        self._send(HTTPStatus.FORBIDDEN, b"Open the whole address that `auditor review` printed.")
        return None

    def _answer(self, page: str, form: dict[str, str] | None) -> None:
        pages = self.server.pages
        result: Page | Redirect
        try:
            if form is None and page.startswith("picture/"):
                self._picture(unquote(page.removeprefix("picture/")))
                return
            if form is None and page in (REPORT_HTML, RECORD_PDF):
                self._report(page)
                return
            with self.server.one_at_a_time:
                result = pages.show(page) if form is None else pages.submit(page, form)
        except NoSuchPageError:
            self._send(HTTPStatus.NOT_FOUND, b"There is no such page.")
            return
        except (AuditorError, OSError) as error:
            result = pages.problem(str(error))
        except Exception:
            self._send(
                HTTPStatus.INTERNAL_SERVER_ERROR, b"This is a bug in auditor. Tell the engineer."
            )
            raise
        if isinstance(result, Redirect):
            self._send(HTTPStatus.SEE_OTHER, b"", location=self.server.root + result.page)
            return
        status = HTTPStatus.BAD_REQUEST if result.refused else HTTPStatus.OK
        try:
            self._send(status, result.html.encode(errors="replace"), "text/html; charset=utf-8")
        finally:
            if result.last:
                self.server.shutdown()

    def _picture(self, file: str) -> None:
        try:
            content = self.server.pages.review.bundle.picture(file)
        except (InputError, ValueError) as error:
            raise NoSuchPageError from error
        if not content.startswith((b"\xff\xd8", b"\x89PNG")):
            raise NoSuchPageError
        self._send(HTTPStatus.OK, content, "image/jpeg" if content[0] == 0xFF else "image/png")

    def _report(self, name: str) -> None:
        review = self.server.pages.review
        if name != review.report():
            raise NoSuchPageError
        content = (review.bundle.path / name).read_bytes()
        if name == RECORD_PDF:
            self._send(HTTPStatus.OK, content, "application/pdf")
        else:
            self._send(HTTPStatus.OK, content, "text/html; charset=utf-8", policy=_REPORT_POLICY)

    def _send(
        self,
        status: HTTPStatus,
        body: bytes,
        kind: str = "text/plain",
        location: str = "",
        policy: str = "",
    ) -> None:
        own = f"'nonce-{self.server.nonce}'"
        policy = (
            policy or f"img-src 'self' data:; style-src {own}; script-src {own}; connect-src 'self'"
        )
        headers = {
            "Content-Type": kind,
            "Content-Length": str(len(body)),
            "Content-Security-Policy": f"default-src 'none'; {policy}; form-action 'self'; "
            "frame-ancestors 'none'; base-uri 'none'",
            "X-Content-Type-Options": "nosniff",
            "Referrer-Policy": "same-origin",
            # No picture may stay in the browser's cache after the annex is erased.
            "Cache-Control": "no-store",
        }
        self.send_response(status)
        for name, value in (headers | ({"Location": location} if location else {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Every address holds the token, so none is logged."""
