"""Tools that we did not write accept our signatures, and refuse changed ones."""

import os
import re
import shutil
import socket
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from pyhanko.keys import load_cert_from_pemder
from pyhanko.pdf_utils.reader import PdfFileReader
from pyhanko.sign.validation import validate_pdf_signature
from pyhanko_certvalidator import ValidationContext
from pypdf import PdfReader

from auditor.signoff import keys
from tests import pdfs
from tests.bundles import CAPTION, make_bundle
from tests.needs import tool
from tests.signoff.helpers import (
    SHORT_REPORT,
    TODAY,
    clock_at,
    days,
    erase,
    gate,
    on,
    review,
    run,
    sign,
    snapshot,
    trust_list,
    verify,
)

DOCS = Path(__file__).resolve().parents[2] / "docs"
ROUNDS = keys._ROUNDS
"""As users get it. Other tests make keys with fewer."""
pytestmark = pytest.mark.usefixtures("real_pdfs")


def call(name, *arguments, cwd=None, check=True):
    command = [tool(name), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", cwd=cwd, check=check)


@pytest.fixture(scope="module")
def released(tmp_path_factory, reviewer, owner):
    """Signed by two, with the real reports."""
    bundle = make_bundle(tmp_path_factory.mktemp("released") / "bundle").path
    review(bundle, on("cat-grass", "accepted", until=days(90)), on("coffee-table"))
    with pdfs.real():
        first = ("--key", f"{reviewer}.key", "--role", "compliance", "--decision", "approve")
        run("sign", bundle, *first)
        sign(bundle, owner, "owner")
    return bundle


def test_the_final_report_names_the_signer_and_is_no_draft(released):
    text = " ".join(call("pdftotext", released / "record.pdf", "-").stdout.split())
    assert "Example Reviewer" in text
    assert "Seen and weighed" in text
    assert "draft" not in text.lower()


@pytest.mark.parametrize("tool_name", ["openssl", "cosign"])
def test_the_documented_steps_work_without_auditor(signed, reviewer, stranger, tool_name):
    blocks = re.findall(r"```sh\n(.*?)```", (DOCS / "signing.md").read_text("utf-8"), re.DOTALL)
    (script,) = (block for block in blocks if re.search(f"^{tool_name} ", block, re.MULTILINE))
    script = re.sub(f"(?m)^{tool_name} ", f"{tool(tool_name)} ", script)
    tool("jq")
    folder = signed.rename(signed.with_name("bundle")).parent

    def passes(key):
        shutil.copy(f"{key}.pub", folder / "reviewer.pub")
        return (
            call("bash", "-eo", "pipefail", "-c", script, cwd=folder, check=False).returncode == 0
        )

    assert passes(reviewer)
    assert not passes(stranger)
    (folder / "bundle" / "audit.json").write_bytes(b"{}")
    assert not passes(reviewer)


def test_pdfsig_accepts_each_signature_and_sees_a_change(released, tmp_path):
    first, second = sorted((released / "signatures").glob("*.pdf"))
    for file, name in ((first, "Example Reviewer"), (second, "Example Owner")):
        output = call("pdfsig", "-nocert", file).stdout
        for line in (name, "ETSI.CAdES.detached", "Total document signed", "Signature is Valid"):
            assert line in output
    (tmp_path / "changed.pdf").write_bytes(first.read_bytes().replace(b"%PDF-1.7", b"%PDF-1.6", 1))
    assert "Digest Mismatch" in call("pdfsig", "-nocert", tmp_path / "changed.pdf").stdout


def test_the_signed_pdf_is_pdf_a_and_embeds_the_record(released, monkeypatch):
    monkeypatch.setenv("JAVA_OPTS", "-XX:TieredStopAtLevel=1")  # Faster for one short run.
    file = next((released / "signatures").glob("*.pdf"))
    assert PdfReader(file).attachments["audit.json"] == [(released / "audit.json").read_bytes()]
    assert call("verapdf", "--flavour", "3b", "--format", "text", file).stdout.startswith("PASS")


def test_two_signers_then_erasure_and_six_years(released, reviewer, owner, weights, tmp_path):
    bundle = shutil.copytree(released, tmp_path / "bundle")
    assert "IMG_0" in (bundle / "evidence" / "index.json").read_text(encoding="utf-8")
    erase(bundle, owner)
    for path, content in snapshot(bundle).items():
        if path.suffix == ".pdf":
            assert len(call("pdfimages", "-list", path).stdout.splitlines()) == 2  # Its header.
            content = call("pdftotext", path, "-").stdout.encode()
        for trace in (b"IMG_0", b"broken_0", CAPTION[:30].encode(), b"JFIF", b"data:image"):
            assert trace not in content
    listed = trust_list(tmp_path, *((key, {"until": days(365)}) for key in (reviewer, owner)))
    with clock_at(days(6 * 366)):
        verify(bundle, listed)
        gate(bundle, listed, code=0, more=["--model", weights, "--as-of", TODAY])
        gate(bundle, reviewer, owner, code=1)


@pytest.fixture(scope="module")
def company(tmp_path_factory):
    """A root that has certified a signer's RSA key and a time-stamping service."""
    folder = tmp_path_factory.mktemp("company")
    new = ("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "30")
    call(*new, "-keyout", "root.key", "-out", "root.pem", "-subj", "/CN=Example Root", cwd=folder)
    for name, usage in (
        ("signer", "keyUsage=critical,digitalSignature,nonRepudiation"),
        ("clock", "extendedKeyUsage=critical,timeStamping"),
        ("server", "subjectAltName=IP:127.0.0.1"),
    ):
        call(
            *(
                *new,
                "-keyout",
                f"{name}.key",
                "-out",
                f"{name}.pem",
                "-subj",
                f"/CN=Example {name}",
            ),
            *("-CA", "root.pem", "-CAkey", "root.key", "-addext", usage),
            *("-addext", "basicConstraints=CA:FALSE"),
            cwd=folder,
        )
    (folder / "tsa.cnf").write_text(
        "[tsa]\ndefault_tsa=t\n[t]\nserial=serial\nsigner_cert=clock.pem\nsigner_key=clock.key\n"
        "signer_digest=sha256\ndigests=sha256\ndefault_policy=1.2.3.4\ness_cert_id_alg=sha256\n",
        encoding="utf-8",
    )
    return folder


@pytest.fixture
def time_stamps(company, request, monkeypatch):
    """OpenSSL's RFC 3161 service on loopback, which is its own proxy too. /page is a web page."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            (company / "query").write_bytes(self.rfile.read(int(self.headers["Content-Length"])))
            arguments = ("-config", "tsa.cnf", "-queryfile", "query", "-out", "reply")
            call("openssl", "ts", "-reply", *arguments, cwd=company)
            self.send_response(200)
            kind = "text/html" if self.path == "/page" else "application/timestamp-reply"
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write((company / "reply").read_bytes())

    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    scheme = getattr(request, "param", "http")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        if scheme == "https":
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(company / "server.pem", company / "server.key")
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"{scheme}://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_a_company_certificate_and_a_time_stamp(draft, company, time_stamps):
    options = ("--certificate", company / "signer.pem", "--timestamp-url", time_stamps)
    sign(draft, company / "signer", "compliance", "approve", *options)
    assert "trusted: Example signer" in verify(draft, company / "signer.pem")
    verify(draft, company / "root.pem", code=4)
    file = next((draft / "signatures").glob("*.pdf"))
    assert "Signature is Valid" in call("pdfsig", "-nocert", file).stdout
    context = ValidationContext(trust_roots=[load_cert_from_pemder(str(company / "root.pem"))])
    with file.open("rb") as stream:
        status = validate_pdf_signature(PdfFileReader(stream).embedded_signatures[0], context)
    assert status.bottom_line
    assert status.timestamp_validity.trusted


def test_a_time_stamp_goes_through_the_proxy(draft, reviewer, time_stamps, monkeypatch):
    with socket.socket() as out_of_reach:
        out_of_reach.bind(("127.0.0.1", 0))
        options = ("--timestamp-url", f"http://127.0.0.1:{out_of_reach.getsockname()[1]}/")
        sign(draft, reviewer, "compliance", "approve", *options, code=2)
        monkeypatch.setenv("HTTP_PROXY", time_stamps)
        sign(draft, reviewer, "compliance", "approve", *options)
    with next((draft / "signatures").glob("*.pdf")).open("rb") as stream:
        (stamp,) = PdfFileReader(stream).embedded_signatures[0].signer_info["unsigned_attrs"]
    assert stamp["type"].native == "signature_time_stamp_token"


@pytest.mark.parametrize("time_stamps", ["https"], indirect=True)
def test_a_time_stamp_follows_the_systems_roots(draft, reviewer, company, time_stamps, monkeypatch):
    signer = (draft, reviewer, "compliance", "approve", "--timestamp-url", time_stamps)
    assert "certificate verify failed" in sign(*signer, code=2)
    monkeypatch.setenv("SSL_CERT_FILE", str(company / "root.pem"))
    sign(*signer)


def test_a_new_key_is_slow_to_guess_and_openssl_opens_it(tmp_path, monkeypatch):
    monkeypatch.setattr(keys, "_ROUNDS", ROUNDS)
    run("keygen", "--name", "Example", "--out", tmp_path / "k", input="a long phrase\n")
    pem = (tmp_path / "k.key").read_text("utf-8").partition("\n")[2]
    (tmp_path / "bare.pem").write_text(pem, encoding="utf-8")
    layout = call("openssl", "asn1parse", "-in", tmp_path / "bare.pem").stdout
    assert re.findall(r"OBJECT +:(\S+)", layout) == [
        "PBES2",
        "PBKDF2",
        "hmacWithSHA256",
        "aes-256-cbc",
    ]
    assert [int(n, 16) for n in re.findall(r"INTEGER +:(\w+)", layout)] == [1_000_000]
    opened = ("-in", tmp_path / "k.key", "-passin", "pass:a long phrase", "-pubout")
    assert call("openssl", "pkey", *opened).stdout in (tmp_path / "k.pub").read_text("utf-8")


def test_a_key_with_few_rounds_still_signs(draft, reviewer, tmp_path):
    files = ("-in", f"{reviewer}.key", "-out", tmp_path / "old.key", "-passout", "pass:old phrase")
    call("openssl", "pkcs8", "-topk8", "-v2", "aes-256-cbc", "-iter", 2048, *files)
    sign(draft, tmp_path / "old", input="old phrase\n")
    verify(draft, reviewer)


def test_a_pkcs12_key(draft, company, tmp_path):
    files = ("-inkey", "signer.key", "-in", "signer.pem", "-certfile", "root.pem")
    key = tmp_path / "signer.p12"
    call("openssl", "pkcs12", "-export", *files, "-passout", "pass:x", "-out", key, cwd=company)
    arguments = ("--key", key, "--role", "x", "--decision", "approve", "--templates", SHORT_REPORT)
    run("sign", draft, *arguments, input="wrong\n", code=2)
    run("sign", draft, *arguments, input="x\n")
    verify(draft, company / "signer.pem")


def test_a_bad_certificate_or_service_signs_nothing(draft, reviewer, company, time_stamps):
    before = snapshot(draft)
    signer = (draft, company / "signer", "compliance", "approve")
    output = sign(*signer, "--certificate", company / "clock.pem", code=2)
    assert "no certificate for the key" in output
    with clock_at(days(60)):
        assert "is valid from" in sign(*signer, "--certificate", company / "signer.pem", code=2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for url in (f"http://127.0.0.1:{deaf.getsockname()[1]}/", f"{time_stamps}page"):
            assert "gave no time stamp" in sign(*signer, "--timestamp-url", url, code=2)
    assert "http or https" in sign(*signer, "--timestamp-url", "", code=2)
    assert snapshot(draft) == before
