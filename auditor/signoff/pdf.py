"""A PAdES signature on a signer's own edition of record.pdf."""

import datetime
import http.client
import io
import urllib.request
import warnings
from urllib.parse import urlsplit

import asn1crypto.keys
import asn1crypto.tsp
import asn1crypto.x509
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.serialization import Encoding

from auditor.errors import InputError
from auditor.signoff.keys import Period, SigningKey

with warnings.catch_warnings():
    # pyHanko imports a key type that we never use, and a signer can do nothing about that.
    warnings.filterwarnings("ignore", "DSA is deprecated")
    from pyhanko.pdf_utils.incremental_writer import IncrementalPdfFileWriter
    from pyhanko.sign import fields, signers, timestamps
    from pyhanko_certvalidator.registry import SimpleCertificateStore

_NO_END = datetime.datetime(9999, 12, 31, 23, 59, 59, tzinfo=datetime.UTC)
"""RFC 5280's way to say that a certificate does not expire."""
_MAX_COMMON_NAME_BYTES = 64
_MAX_REPLY_BYTES = 2**20


def sign_pdf(
    content: bytes,
    key: SigningKey,
    *,
    reason: str,
    time: datetime.datetime,
    timestamp_url: str | None = None,
) -> bytes:
    """Append an invisible signature, which leaves the pages and PDF/A conformance as they are."""
    metadata = signers.PdfSignatureMetadata(
        field_name="Sign-off",
        md_algorithm="sha256",
        name=key.name,
        reason=reason,
        subfilter=fields.SigSeedSubFilter.PADES,
    )
    signer = _signer(key, time)
    stamper = _Stamper(timestamp_url) if timestamp_url is not None else None
    try:
        writer = IncrementalPdfFileWriter(io.BytesIO(content))
        signed = signers.sign_pdf(writer, metadata, signer=signer, timestamper=stamper)
    except (OSError, ValueError, http.client.HTTPException) as error:
        if stamper is None:
            raise
        raise InputError(
            f"{timestamp_url} gave no time stamp ({error}). Nothing was signed. Check the "
            "address and HTTPS_PROXY, or sign without --timestamp-url."
        ) from error
    return bytes(signed.getvalue())


class _Stamper(timestamps.TimeStamper):
    """pyHanko's own client ignores the proxy settings, which urllib follows."""

    def __init__(self, url: str) -> None:
        if urlsplit(url).scheme not in {"http", "https"}:
            raise InputError(f"--timestamp-url takes an http or https address, not {url!r}.")
        super().__init__()
        self._url = url

    async def async_request_tsa_response(
        self, req: asn1crypto.tsp.TimeStampReq
    ) -> asn1crypto.tsp.TimeStampResp:
        kind = "application/timestamp-reply"
        headers = {"Content-Type": "application/timestamp-query", "Accept": kind}
        request = urllib.request.Request(self._url, req.dump(), headers)
        with urllib.request.build_opener().open(request, timeout=20) as reply:
            if (sent := reply.headers.get_content_type()) != kind:
                raise ValueError(f"it answered with {sent}")
            return asn1crypto.tsp.TimeStampResp.load(reply.read(_MAX_REPLY_BYTES))


def _signer(key: SigningKey, time: datetime.datetime) -> signers.SimpleSigner:
    chain = key.certificates or (_self_signed(key, time),)
    if time not in (period := Period.of(chain[0])):
        raise InputError(
            f"The certificate of {key.name} is valid {period}. Sign with a current one."
        )
    own, *issuers = (asn1crypto.x509.Certificate.load(c.public_bytes(Encoding.DER)) for c in chain)
    private = key.private.private_bytes(
        Encoding.DER, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return signers.SimpleSigner(
        own,
        asn1crypto.keys.PrivateKeyInfo.load(private),
        SimpleCertificateStore.from_certs(issuers),
    )


def _self_signed(key: SigningKey, time: datetime.datetime) -> x509.Certificate:
    """A PDF signature needs a certificate, so a bare key gets one that vouches for itself."""
    short = key.name.encode()[:_MAX_COMMON_NAME_BYTES].decode(errors="ignore")
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, short)])
    usage = x509.KeyUsage(
        digital_signature=True,
        content_commitment=True,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=False,
        crl_sign=False,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(name)
        .public_key(key.private.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(time.astimezone(datetime.UTC) - datetime.timedelta(days=1))
        .not_valid_after(_NO_END)
        .add_extension(usage, critical=True)
        .sign(key.private, hashes.SHA256())
    )
