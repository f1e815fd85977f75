"""Tools that we did not write accept our signatures, and refuse changed ones."""

import re
import shutil
import socket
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

from tests.bundles import CAPTION, make_bundle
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
    tool,
    trust_list,
    verify,
)

DOCS = Path(__file__).resolve().parents[2] / "docs"


def call(name, *arguments, cwd=None, check=True):
    command = [tool(name), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", cwd=cwd, check=check)


@pytest.fixture(scope="module")
def released(tmp_path_factory, reviewer, owner):
    """Signed by two, with the real reports."""
    bundle = make_bundle(tmp_path_factory.mktemp("released") / "bundle").path
    review(bundle, on("cat-grass", "accepted", until=days(90)), on("coffee-table"))
    run("sign", bundle, "--key", f"{reviewer}.key", "--role", "compliance", "--decision", "approve")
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
def time_stamps(company):
    """OpenSSL's RFC 3161 service on loopback. Any path but / answers with a web page."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            (company / "query").write_bytes(self.rfile.read(int(self.headers["Content-Length"])))
            arguments = ("-config", "tsa.cnf", "-queryfile", "query", "-out", "reply")
            call("openssl", "ts", "-reply", *arguments, cwd=company)
            self.send_response(200)
            kind = "application/timestamp-reply" if self.path == "/" else "text/html"
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write((company / "reply").read_bytes())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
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
