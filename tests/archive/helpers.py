"""Drives the archive as a user would, and reaches behind it as a careless one might."""

import os
import re
import subprocess
from html import unescape

from tests.needs import tool
from tests.signoff.helpers import run, trusting


class Archive:
    """A folder."""

    def __init__(self, place):
        self.place = place

    def __call__(self, *arguments, code=0):
        return run("archive", *arguments, "--store", self.place, code=code)

    def put(self, bundle, key, *more):
        """Return the id and the head."""
        output = self("put", bundle, *trusting(key), *more)
        return tuple(re.findall(r"(?m)^(?:id|head)=(\w+)$", output))

    def hold(self, bundle):
        return re.search(r"(?m)^id=(\w+)$", self("put", bundle, "--pending"))[1]

    def contents(self):
        """Every name with every content that is stored under it."""
        files = (path for path in self.place.rglob("*") if path.is_file())
        return [(path.relative_to(self.place).as_posix(), path.read_bytes()) for path in files]

    def write(self, name, content):
        """Put this, or with None nothing, in place of what is there."""
        (self.place / name).unlink(missing_ok=True)
        if content is not None:
            (self.place / name).write_bytes(content)


class Bucket(Archive):
    def __init__(self, client, bucket):
        super().__init__(f"s3://{bucket}/audits")
        self.client, self.bucket = client, bucket

    def versions(self, name=""):
        listing = self.client.list_object_versions(Bucket=self.bucket, Prefix=f"audits/{name}")
        return [
            {"Bucket": self.bucket, "Key": version["Key"], "VersionId": version["VersionId"]}
            for version in listing.get("Versions", [])
        ]

    def contents(self):
        return [
            (v["Key"].removeprefix("audits/"), self.client.get_object(**v)["Body"].read())
            for v in self.versions()
        ]

    def write(self, name, content):
        for version in self.versions(name):
            self.client.delete_object(**version)
        if content is not None:
            self.client.put_object(Bucket=self.bucket, Key=f"audits/{name}", Body=content)


def follow_the_page(folder, scratch, id_=None):
    """Run the steps on index.html as they are printed. Return all that they say."""
    for name in ("openssl", "jq", "unzip", "sha256sum"):
        tool(name)
    page = (folder / "index.html").read_text(encoding="utf-8")
    script = "\n".join(map(unescape, re.findall(r"<pre>(.*?)</pre>", page, re.DOTALL)))
    script = re.sub(r"(?m)^id=\w+$", f"id={id_}", script) if id_ else script
    return subprocess.run(
        ["bash", "-c", script],
        cwd=folder,
        env=os.environ | {"TMPDIR": str(scratch), "LC_ALL": "C"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        check=False,
    ).stdout
