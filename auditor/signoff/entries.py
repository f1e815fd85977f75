"""What signing and erasing share: naming a new entry in signatures/."""

import datetime
from typing import Any

from auditor.record.bundle import SIGNATURES
from auditor.record.schema import Record
from auditor.signoff.envelope import SUFFIX
from auditor.signoff.inspection import Inspection
from auditor.signoff.keys import SigningKey, fingerprint, public_pem
from auditor.signoff.text import slug


def new_claim(
    found: Inspection, record: Record, key: SigningKey, label: str, time: datetime.datetime
) -> dict[str, Any]:
    """The fields of a Claim for the bundle's next entry."""
    number = len(found.signatures) + len(found.erasures) + 1
    public = key.private.public_key()
    stem = "-".join(filter(None, (f"{number:02}", slug(label), fingerprint(public)[:8])))
    system = " ".join(filter(None, (record.system.name, record.system.version)))
    return {
        "name": key.name,
        "time": time,
        "public_key": public_pem(public),
        "file": f"{SIGNATURES}/{stem}{SUFFIX}",
        "audit": f"the audit of {system} that began at {record.run.started:%Y-%m-%d %H:%M:%S %Z}",
    }
