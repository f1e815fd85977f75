import functools
import http.client
import os
import secrets
import shutil
import socket
import subprocess
import time
from types import SimpleNamespace

import pytest

from tests.archive.helpers import Archive, Bucket
from tests.bundles import make_bundle
from tests.factories import make_record
from tests.needs import tool
from tests.signoff.helpers import SETTLED, review, run, sign


@pytest.fixture(autouse=True)
def _no_outside_account(monkeypatch):
    """No test may find a real AWS account, or look for one."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, os.devnull)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.setenv(name, "127.0.0.1")


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    """MinIO on loopback, with keys of its own. Yields the settings that lead to it."""
    pytest.importorskip("boto3")
    minio, home = tool("minio"), tmp_path_factory.mktemp("minio")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    user, password = secrets.token_hex(8), secrets.token_hex(16)
    settings = {
        "HOME": str(home),
        "MINIO_ROOT_USER": user,
        "MINIO_ROOT_PASSWORD": password,
        "MINIO_UPDATE": "off",
        "MINIO_CALLHOME_ENABLE": "off",
        "MINIO_BROWSER": "off",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    # --quiet also leaves out the look-up of newer releases at start.
    command = [minio, "server", "--quiet", "--address", f"127.0.0.1:{port}", home / "data"]
    with (home / "log").open("wb") as log:
        server = subprocess.Popen(command, env=settings, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + 120
        while not _ready(port):
            assert server.poll() is None, (home / "log").read_text(encoding="utf-8")
            assert time.monotonic() < deadline, "the S3 server did not start"
            time.sleep(0.1)
        yield {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
            "AWS_ACCESS_KEY_ID": user,
            "AWS_SECRET_ACCESS_KEY": password,
            "AWS_DEFAULT_REGION": "us-east-1",
        }
    finally:
        server.kill()
        server.wait()


def _ready(port):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=5)
    try:
        connection.request("GET", "/minio/health/cluster")
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()


@pytest.fixture(scope="session")
def one_loader():
    """Each command makes a client, which would read megabytes that describe S3 again."""
    return functools.cache(pytest.importorskip("botocore.loaders").create_loader)


@pytest.fixture
def new_bucket(s3_server, one_loader, _no_outside_account, monkeypatch):
    import boto3

    monkeypatch.setattr("botocore.session.create_loader", one_loader)
    for name, value in s3_server.items():
        monkeypatch.setenv(name, value)
    client = boto3.Session().client("s3")

    def make(*, lock=True):
        name = f"test-{secrets.token_hex(6)}"
        client.create_bucket(Bucket=name, ObjectLockEnabledForBucket=lock)
        return Bucket(client, name)

    return make


@pytest.fixture
def bucket(new_bucket):
    return new_bucket()


@pytest.fixture
def folder(tmp_path):
    return Archive(tmp_path / "the archive")


@pytest.fixture(params=["folder", "bucket"])
def archive(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def made(tmp_path_factory):
    """Keys and bundles that no test changes. `first` is `draft` signed, `twice` signed again."""
    root = tmp_path_factory.mktemp("made")
    names = ("reviewer", "owner", "stranger", "draft", "first", "twice", "rival", "second", "third")
    made = SimpleNamespace(**{name: root / name for name in names})
    for name in names[:3]:
        run("keygen", "--name", f"Example {name.title()}", "--out", root / name, "--no-passphrase")
    make_bundle(made.draft)
    review(shutil.copytree(made.draft, made.first), *SETTLED)
    sign(made.first, made.reviewer)
    sign(shutil.copytree(made.first, made.twice), made.owner, "owner")
    sign(shutil.copytree(made.draft, made.rival), made.owner, "owner", "reject")
    system = make_record().system
    for bundle, version in ((made.second, "2 <b>β</b>"), (made.third, "3")):
        make_bundle(bundle, system=system.model_copy(update={"version": version}))
        sign(bundle, made.reviewer)
    return made
