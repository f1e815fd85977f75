"""Key files: PEM, with the owner's name on a line above the block."""

import datetime
import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import asn1crypto.pem
import asn1crypto.pkcs12
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import Encoding, pkcs12

from auditor.errors import InputError
from auditor.record.bundle import RECORD
from auditor.record.digests import digest_bytes
from auditor.record.writing import flush_folder, write_through
from auditor.signoff.lock import locked
from auditor.signoff.text import one_line

PublicKey = ec.EllipticCurvePublicKey | rsa.RSAPublicKey
PrivateKey = ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey

MIN_PASSPHRASE = 8
_ROUNDS = 1_000_000
"""Of PBKDF2 with SHA-256, which each guess at the passphrase must pay."""
_BLOCK = re.compile(r"-----BEGIN ([A-Z0-9 ]+)-----.*?-----END \1-----", re.DOTALL)
_NAME = re.compile(r"^Name: *(\S.*?)\s*$", re.MULTILINE)
_SPKI = serialization.PublicFormat.SubjectPublicKeyInfo


@dataclass(frozen=True)
class SigningKey:
    name: str
    private: PrivateKey
    certificates: tuple[x509.Certificate, ...] = ()
    """A company's certificate for this key, then its issuers."""

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.private.public_key())


@dataclass(frozen=True)
class Period:
    """When a certificate vouches for its key."""

    start: datetime.datetime
    end: datetime.datetime

    @classmethod
    def of(cls, certificate: x509.Certificate) -> Self:
        return cls(certificate.not_valid_before_utc, certificate.not_valid_after_utc)

    def __contains__(self, time: datetime.datetime) -> bool:
        return self.start <= time <= self.end

    def __str__(self) -> str:
        return f"from {self.start:%Y-%m-%d %H:%M} to {self.end:%Y-%m-%d %H:%M} UTC"


@dataclass(frozen=True)
class GivenKey:
    key: PublicKey
    name: str | None
    certified: Period | None = None


def fingerprint(key: PublicKey) -> str:
    """SHA-256 of the key in DER, as `openssl pkey -pubin -outform DER | sha256sum` gives."""
    return digest_bytes(key.public_bytes(Encoding.DER, _SPKI))


def public_pem(key: PublicKey) -> str:
    return key.public_bytes(Encoding.PEM, _SPKI).decode()


def generate_key(name: str, prefix: Path, passphrase: str | None) -> tuple[Path, Path]:
    """Write PREFIX.key and PREFIX.pub, and return them. Nothing is ever overwritten."""
    name = one_line(name, "the name of the key's owner")
    if "-----" in name:
        raise InputError("A name cannot hold five hyphens in a row. Give another.")
    if passphrase is not None and len(passphrase) < MIN_PASSPHRASE:
        raise InputError(f"Choose a passphrase of at least {MIN_PASSPHRASE} characters.")
    private_file, public_file = new_key_files(prefix)
    key = ec.generate_private_key(ec.SECP256R1())
    header = f"Name: {name}\n".encode()
    contents = {
        public_file: header + public_pem(key.public_key()).encode(),
        private_file: header + _private_pem(key, passphrase),
    }
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with locked(prefix.with_name(f".{prefix.name}.lock")):
        new_key_files(prefix)
        _discard_unfinished(private_file, public_file)
        try:
            for file, content in contents.items():
                write_through(_partial(file), content, 0o600 if file == private_file else 0o666)
            for file in contents:
                _partial(file).rename(file)
            flush_folder(prefix.parent)
        finally:
            _discard_unfinished(private_file, public_file)
    return private_file, public_file


def _private_pem(key: PrivateKey, passphrase: str | None) -> bytes:
    if passphrase is None:
        plain = serialization.NoEncryption()
        return key.private_bytes(Encoding.PEM, serialization.PrivateFormat.PKCS8, plain)
    # The library sets the rounds only for PKCS#12, whose quick checksum would let a thief test
    # guesses. So only the key inside is kept, which is ordinary encrypted PKCS#8.
    builder = serialization.PrivateFormat.PKCS12.encryption_builder().kdf_rounds(_ROUNDS)
    builder = builder.key_cert_algorithm(pkcs12.PBES.PBESv2SHA256AndAES256CBC)
    try:
        encryption = builder.build(_secret(passphrase))
        packed = pkcs12.serialize_key_and_certificates(None, key, None, None, encryption)
    except ValueError as error:
        raise InputError("The passphrase is not UTF-8 text. Choose another.") from error
    (safe,) = asn1crypto.pkcs12.Pfx.load(packed).authenticated_safe
    (bag,) = asn1crypto.pkcs12.SafeContents.load(safe["content"].native)
    return bytes(asn1crypto.pem.armor("ENCRYPTED PRIVATE KEY", bag["bag_value"].untag().dump()))


def _partial(file: Path) -> Path:
    return file.with_name(f".{file.name}.partial")


def _stopped_halfway(private_file: Path, public_file: Path) -> bool:
    """Whether the public key got its name and the private one never did."""
    waiting = [_partial(file).exists() for file in (private_file, public_file)]
    return waiting == [True, False] and not os.path.lexists(private_file)


def _discard_unfinished(private_file: Path, public_file: Path) -> None:
    if _stopped_halfway(private_file, public_file):
        public_file.unlink(missing_ok=True)
    for file in (private_file, public_file):
        _partial(file).unlink(missing_ok=True)


def new_key_files(prefix: Path) -> tuple[Path, Path]:
    if prefix.is_dir():
        raise InputError(f"{prefix} is a folder. Add a name for the key, as in {prefix / 'me'}.")
    files = Path(f"{prefix}.key"), Path(f"{prefix}.pub")
    for file in files:
        if os.path.lexists(file) and not _stopped_halfway(*files):
            raise InputError(f"{file} exists, and a key is never overwritten. Choose another name.")
    for folder in prefix.resolve().parents:
        if folder.is_file():
            raise InputError(f"{folder} is a file. Choose a place for the key in a folder.")
        if (folder / RECORD).is_file() and (folder / "decisions.json").is_file():
            raise InputError(f"{folder} is a bundle, which others will read. Keep keys elsewhere.")
    return files


def read_key_text(file: Path) -> str:
    content = _read(file)
    return content.decode(json.detect_encoding(content), errors="replace")


def is_key_text(text: str) -> bool:
    """Whether this is a PEM file, as against a trust list that quotes keys in it."""
    return re.search("^-----BEGIN ", text, re.MULTILINE) is not None


def parse_public_key(text: str, where: str) -> GivenKey:
    """Read one public key or certificate, and its owner's name if the text gives one."""
    blocks = list(_BLOCK.finditer(text))
    if any("PRIVATE" in block[1] for block in blocks):
        raise InputError(f"{where} is a private key. Give the .pub file that goes with it.")
    if not blocks:
        raise InputError(f"{where} holds no public key. Give a .pub file from `auditor keygen`.")
    if len(blocks) > 1:
        raise InputError(f"{where} holds several keys or certificates. Put each in its own file.")
    try:
        if blocks[0][1] == "CERTIFICATE":
            certificate = x509.load_pem_x509_certificate(blocks[0][0].encode())
            certified = _supported(certificate.public_key(), where)
            return GivenKey(certified, _common_name(certificate), Period.of(certificate))
        key = serialization.load_pem_public_key(blocks[0][0].encode())
    except (ValueError, UnsupportedAlgorithm) as error:
        raise InputError(f"{where} is damaged. Ask its owner for a new copy.") from error
    return GivenKey(_supported(key, where), _stated_name(text))


def load_signing_key(
    file: Path, passphrase: Callable[[], str], certificate: Path | None = None
) -> SigningKey:
    """Read a PEM or PKCS#12 key. `passphrase` is called only if the key has one."""
    chain: list[x509.Certificate] = []
    text = read_key_text(file)
    if file.suffix.lower() in {".p12", ".pfx"}:
        private, chain = _load_pkcs12(file, passphrase)
    else:
        private = _load_pem(file, text, passphrase)
    if not isinstance(private, PrivateKey):
        raise InputError(f"{file} is not a P-256 or RSA key. Make one with `auditor keygen`.")
    _supported(private.public_key(), str(file))
    if certificate is not None:
        chain = _load_certificates(certificate)
    own = [c for c in chain if c.public_key() == private.public_key()]
    if chain and not own:
        raise InputError(f"{certificate or file} holds no certificate for the key in {file}.")
    name = (_common_name(own[0]) if own else None) or _stated_name(text) or file.stem
    return SigningKey(name, private, (*own[:1], *(c for c in chain if c not in own)))


def _load_pem(file: Path, text: str, passphrase: Callable[[], str]) -> object:
    block = next((b[0] for b in _BLOCK.finditer(text) if "PRIVATE KEY" in b[1]), None)
    if block is None:
        raise InputError(f"{file} holds no private key. Give the .key file from `auditor keygen`.")
    secret = _secret(passphrase()) if "ENCRYPTED" in block else None
    try:
        return serialization.load_pem_private_key(block.encode(), secret)
    except (ValueError, TypeError, UnsupportedAlgorithm) as error:
        if secret is None:
            raise InputError(f"{file} is damaged. Restore it, or make a new key.") from error
        raise InputError(f"That is not the passphrase of {file}. Try again.") from error


def _load_pkcs12(
    file: Path, passphrase: Callable[[], str]
) -> tuple[object, list[x509.Certificate]]:
    content = _read(file)
    try:
        private, own, issuers = pkcs12.load_key_and_certificates(content, None)
    except ValueError:
        try:
            private, own, issuers = pkcs12.load_key_and_certificates(content, _secret(passphrase()))
        except ValueError as error:
            raise InputError(f"That is not the passphrase of {file}, or it is damaged.") from error
    return private, [own, *issuers] if own else issuers


def _load_certificates(file: Path) -> list[x509.Certificate]:
    content = _read(file)
    try:
        if b"-----BEGIN" in content:
            return x509.load_pem_x509_certificates(content)
        return [x509.load_der_x509_certificate(content)]
    except ValueError as error:
        raise InputError(f"{file} holds no certificate. Give one in PEM or DER.") from error


def _secret(passphrase: str) -> bytes:
    # An ASCII locale hands other letters over as escaped bytes.
    return passphrase.encode(errors="surrogateescape")


def _read(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise InputError(f"{file} cannot be read ({error.strerror}). Check the path.") from error


def _supported(key: object, where: str) -> PublicKey:
    if isinstance(key, ec.EllipticCurvePublicKey) and isinstance(key.curve, ec.SECP256R1):
        return key
    if isinstance(key, rsa.RSAPublicKey) and key.key_size >= 2048:
        return key
    raise InputError(
        f"{where} is neither a P-256 key nor an RSA key of 2048 bits or more. "
        "Make one with `auditor keygen`."
    )


def _stated_name(text: str) -> str | None:
    match = _NAME.search(text.partition("-----BEGIN")[0])
    return match[1] if match else None


def _common_name(certificate: x509.Certificate) -> str | None:
    names = certificate.subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)
    return str(names[0].value) if names else None
