"""A statement in a DSSE envelope."""

import base64
import json

from cryptography.hazmat.primitives.asymmetric import rsa
from securesystemslib import exceptions
from securesystemslib.dsse import Envelope
from securesystemslib.signer import CryptoSigner, Signature, SSlibKey  # type: ignore[attr-defined]

from auditor.errors import InputError, VerificationError
from auditor.signoff import keys
from auditor.signoff.statement import STATEMENT, Statement

SUFFIX = ".dsse.json"
PAYLOAD_TYPE = "application/vnd.in-toto+json"
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError, InputError)


def seal(statement: Statement, key: keys.PrivateKey) -> bytes:
    envelope = Envelope(statement.model_dump_json(indent=1).encode(), PAYLOAD_TYPE, {})
    signature = envelope.sign(CryptoSigner(key, _verifier(key.public_key())))
    return _serialize(envelope.payload, signature)


def unseal(content: bytes) -> tuple[Statement, str]:
    """Return the statement and the fingerprint of the key that signed it, trusted or not."""
    try:
        envelope = Envelope.from_dict(json.loads(content))
        (signature,) = envelope.signatures.values()
        # The signature leaves out the envelope's own spacing and padding, so allow one form.
        if content != _serialize(envelope.payload, signature):
            raise ValueError("not in the form that was written")
        statement = STATEMENT.validate_json(envelope.payload)
        key = keys.parse_public_key(statement.predicate.public_key, "the signer's key").key
        envelope.verify([_verifier(key)], threshold=1)
    except exceptions.VerificationError as error:
        raise VerificationError("its signature does not match its content") from error
    except _MALFORMED as error:
        raise VerificationError("it is damaged, or a newer auditor wrote it") from error
    return statement, keys.fingerprint(key)


def _verifier(key: keys.PublicKey) -> SSlibKey:
    # These are the schemes that openssl and cosign assume for each kind of key.
    scheme = "rsa-pkcs1v15-sha256" if isinstance(key, rsa.RSAPublicKey) else "ecdsa-sha2-nistp256"
    return SSlibKey.from_crypto(key, keys.fingerprint(key), scheme)


def _serialize(payload: bytes, signature: Signature) -> bytes:
    signed = base64.b64encode(bytes.fromhex(signature.signature)).decode()
    fields = {
        "payloadType": PAYLOAD_TYPE,
        "payload": base64.b64encode(payload).decode(),
        "signatures": [{"keyid": signature.keyid, "sig": signed}],
    }
    return json.dumps(fields).encode() + b"\n"
