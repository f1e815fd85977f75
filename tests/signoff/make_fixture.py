"""Write a signed bundle that every later release must still verify.

    python -m tests.signoff.make_fixture tests/signoff/fixtures/VERSION

Run it once for each release that changes a format. Never replace a released fixture.
Then copy the audit.json of that release's `auditor demo` to records/demo/ in it.
"""

import datetime
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from auditor.record.evidence import Evidence
from auditor.record.writing import write_record
from auditor.signoff.previous import load_previous
from auditor.spec.schema import Spec
from tests.bundles import make_bundle
from tests.factories import WEIGHTS, make_policy
from tests.signoff.helpers import ACCURACY, SHORTCUTS, TODAY, erase, on, review, run, sign, waive
from tests.signoff.stored_formats import write_stored_formats

ROLES = ("compliance", "owner")


def small_bundle(folder, **overrides):
    bundle = make_bundle(folder, **overrides)
    (picture,) = bundle.evidence.findings["cat-grass"].without_concept[:1]
    for file in (folder / "evidence").glob("*.jpg"):
        if file.name != picture.file:
            file.unlink()
    findings = {"cat-grass": {"with_concept": [], "without_concept": [picture]}}
    write_record(folder, bundle.record, Evidence(findings=findings))
    return folder


def make_fixture(out):
    out.mkdir(parents=True)
    with TemporaryDirectory() as name:
        scratch = Path(name)
        for role in ROLES:
            run("keygen", "--name", f"Example {role}", "--out", scratch / role, "--no-passphrase")
            shutil.copy(scratch / f"{role}.pub", out)
        earlier = small_bundle(scratch / "earlier")
        review(earlier, on("cat-grass"))
        sign(earlier, scratch / "compliance")

        gap = {"id": "lighting-gap", "check": "gap", "attribute": "lighting", "max": 0.25}
        bundle = small_bundle(
            scratch / "bundle",
            policy=make_policy(ACCURACY | {"min": 0.97}, gap, SHORTCUTS, roles=ROLES),
            previous=load_previous(Spec.model_construct(previous=earlier)),
        )
        until = TODAY + datetime.timedelta(days=90)
        review(bundle, on("coffee-table"), waive("accuracy", until))
        for role in ROLES:
            sign(bundle, scratch / role, role)
        shutil.copytree(bundle, out / "bundle")
        erase(bundle, scratch / "owner")
        shutil.copy(next((bundle / "signatures").glob("*erasure*")), out)

    keys = [{"name": f"Example {role}", "key": f"{role}.pub", "roles": [role]} for role in ROLES]
    (out / "trust.yaml").write_text(yaml.safe_dump({"keys": keys}), encoding="utf-8")
    (out / "released.txt").write_text(f"{TODAY}\n", encoding="utf-8")
    (out / "weights").write_bytes(WEIGHTS)
    write_stored_formats(out)


if __name__ == "__main__":
    make_fixture(Path(sys.argv[1]))
