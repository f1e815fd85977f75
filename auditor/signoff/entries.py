"""What signing and erasing share: naming and writing a new entry in signatures/."""

import datetime
from pathlib import Path
from typing import Any

from auditor.record.bundle import SIGNATURES
from auditor.record.schema import Record
from auditor.record.writing import replace_file
from auditor.signoff.envelope import SUFFIX
from auditor.signoff.keys import SigningKey, fingerprint, public_pem
from auditor.signoff.text import slug
from auditor.signoff.verify import Inspection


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


def write_all(folder: Path, files: dict[str, bytes]) -> None:
    """Write the files in order. If that fails, put back what was there."""
    before: dict[Path, bytes | None] = {}
    try:
        for name, content in files.items():
            path = folder / name
            before[path] = path.read_bytes() if path.exists() else None
            path.parent.mkdir(exist_ok=True)
            replace_file(path, content)
    except BaseException:
        for path, old in reversed(before.items()):
            if old is None:
                path.unlink(missing_ok=True)
            elif path.read_bytes() != old:
                replace_file(path, old)
        raise
