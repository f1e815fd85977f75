"""Write an archive that every later release must still read, verify and add to.

    python -m tests.archive.make_fixture tests/archive/fixtures/VERSION

Run it once for each release that changes a format. Never replace a released fixture.
"""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from auditor.record.evidence import Evidence
from auditor.record.writing import write_record
from tests.archive.helpers import Archive
from tests.bundles import make_bundle
from tests.factories import PERFORMANCE_ONLY, make_performance
from tests.signoff.helpers import days, run, sign, trusting


def small_bundle(folder, images):
    bundle = make_bundle(folder, **PERFORMANCE_ONLY, performance=make_performance(per_class=images))
    write_record(folder, bundle.record, Evidence())
    return folder


def make_fixture(out):
    out.mkdir(parents=True)
    archive = Archive(out / "archive")
    with TemporaryDirectory() as name:
        scratch = Path(name)
        key = scratch / "reviewer"
        run("keygen", "--name", "Example Reviewer", "--out", key, "--no-passphrase")
        shutil.copy(f"{key}.pub", out)
        for images in (200, 300):
            sign(bundle := small_bundle(scratch / str(images), images), key)
            id_, _ = archive.put(bundle, key, "--retain-until", days(3653))
        archive("erase", id_, "--reason", "Retention ended", "--key", f"{key}.key", *trusting(key))
        archive.hold(small_bundle(scratch / "pending", 400))
    (out / "head.txt").write_text(archive("list").partition("head=")[2], encoding="utf-8")
    # Git must not change line ends in files whose digests are kept.
    (out / ".gitattributes").write_text("* -text\n", encoding="utf-8")
    shutil.rmtree(archive.place / ".partial")


if __name__ == "__main__":
    make_fixture(Path(sys.argv[1]))
