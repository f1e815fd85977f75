"""A store in an S3 bucket, with Object Lock where there is a retention date.

A lock protects a version, not a name: anyone who may write can still put a new version or a
delete marker on top. So this store reads the oldest version, and reports what lies over it.
"""

import base64
import datetime
import hashlib
import mimetypes
import os
import time
from collections import defaultdict
from functools import cached_property
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from auditor.archive.interface import Retention
from auditor.errors import InputError

_NO_LOCK = ("ObjectLockConfigurationNotFoundError", "NoSuchObjectLockConfiguration")
_ABSENT = ("NoSuchKey", "NoSuchVersion")
_SETTINGS = "Check the AWS credentials, AWS_REGION and, for another provider, AWS_ENDPOINT_URL."
_Answer = dict[str, Any]


class S3Store:
    can_lock = True

    def __init__(self, place: str) -> None:
        self.place = place
        self.bucket, _, prefix = place.partition("://")[2].partition("/")
        self.prefix = f"{prefix.strip('/')}/".lstrip("/")
        if not self.bucket:
            raise InputError(f"{place} names no bucket. Write s3://BUCKET/FOLDER.")
        self._first_versions: dict[str, str] = {}
        try:
            config = Config(connect_timeout=10, retries={"mode": "standard"})
            # The AWS CLI and GitHub's action use AWS_REGION, which botocore does not read.
            session = boto3.Session(region_name=os.environ.get("AWS_REGION") or None)
            self._client = session.client("s3", config=config)
        except (BotoCoreError, ValueError) as error:
            raise InputError(f"{place}: {error}. {_SETTINGS}") from error

    def _call(self, action: str, expected: tuple[str, ...] = (), **given: Any) -> _Answer:
        """Return S3's answer, or for an expected error, its code under `Refused`."""
        try:
            answer: _Answer = getattr(self._client, action)(Bucket=self.bucket, **given)
            if "Body" in answer:
                answer["Body"] = answer["Body"].read()
        except ClientError as error:
            if (code := error.response.get("Error", {}).get("Code")) in expected:
                return {"Refused": code}
            fix = _fix(error, given.get("Key"))
            raise InputError(f"{self.place}: {str(error).rstrip('.')}. {fix}") from error
        except BotoCoreError as error:
            raise InputError(f"{self.place}: {str(error).rstrip('.')}. {_SETTINGS}") from error
        return answer

    def _history(self, prefix: str) -> tuple[dict[str, list[_Answer]], dict[str, list[_Answer]]]:
        """The versions of each name, newest first, and its delete markers."""
        found: dict[str, dict[str, list[_Answer]]] = {
            kind: defaultdict(list) for kind in ("Versions", "DeleteMarkers")
        }
        start: _Answer = {}
        while True:
            page = self._call("list_object_versions", Prefix=self.prefix + prefix, **start)
            for kind, by_name in found.items():
                for item in page.get(kind, []):
                    if not item["Key"].endswith("/"):  # A console's "folder".
                        by_name[item["Key"].removeprefix(self.prefix)].append(item)
            if not page.get("IsTruncated"):
                break
            markers = ("KeyMarker", "VersionIdMarker")
            start = {key: page[f"Next{key}"] for key in markers if page.get(f"Next{key}")}
        for name, versions in found["Versions"].items():
            self._first_versions[name] = versions[-1]["VersionId"]
        return found["Versions"], found["DeleteMarkers"]

    def _first(self, name: str) -> _Answer | None:
        if name not in self._first_versions:
            self._history(name)
        version = self._first_versions.get(name)
        return {"Key": self.prefix + name, "VersionId": version} if version else None

    def names(self, prefix: str = "") -> list[str]:
        return sorted(self._history(prefix)[0])

    def read(self, name: str) -> bytes | None:
        first = self._first(name)
        return self._call("get_object", _ABSENT, **first).get("Body") if first else None

    def read_latest(self, name: str) -> bytes | None:
        return self._call("get_object", _ABSENT, Key=self.prefix + name).get("Body")

    def covered(self) -> list[str]:
        versions, markers = self._history("")
        layered = [name for name in versions if len(versions[name]) > 1 or name in markers]
        return [name for name in layered if self.read(name) != self.read_latest(name)]

    def create(self, name: str, content: bytes, retention: Retention | None = None) -> bool:
        # S3's own condition lets a write through when a delete marker hides the name.
        return self._first(name) is None and self._put_new(name, content, retention)

    def _put_new(self, name: str, content: bytes, retention: Retention | None) -> bool:
        lock = {}
        if retention:
            lock = {f"ObjectLock{key}": value for key, value in _lock(retention).items()}
        refusals = ("PreconditionFailed", "ConditionalRequestConflict")
        for pause in (0.1, 0.3, 1, 3, 10):
            given = self._object(name, content) | lock
            refused = self._call("put_object", refusals, IfNoneMatch="*", **given).get("Refused")
            if refused != "ConditionalRequestConflict":
                return refused is None
            time.sleep(pause)
        raise InputError(f"{self.place}: others keep writing {name}. Run the command again.")

    def _object(self, name: str, content: bytes) -> _Answer:
        checksum = hashlib.md5(content, usedforsecurity=False).digest()  # Object Lock demands one.
        return {
            "Key": self.prefix + name,
            "Body": content,
            "ContentMD5": base64.b64encode(checksum).decode(),
            "ContentType": mimetypes.guess_type(name)[0] or "application/octet-stream",
        }

    def replace(self, name: str, content: bytes) -> None:
        self._call("put_object", **self._object(name, content))

    def extend(self, name: str, retention: Retention) -> None:
        if (first := self._first(name)) is None:
            return
        held = self._call("get_object_retention", _NO_LOCK, **first).get("Retention") or {}
        wanted = _lock(retention)
        if held.get("Mode") and held["RetainUntilDate"] > datetime.datetime.now(datetime.UTC):
            wanted["RetainUntilDate"] = max(wanted["RetainUntilDate"], held["RetainUntilDate"])
            wanted["Mode"] = held["Mode"]  # S3 changes a mode only with special rights.
        if wanted != held:
            self._call("put_object_retention", Retention=wanted, **first)

    def remove(self, prefix: str) -> None:
        for by_name in self._history(prefix):
            for name, items in by_name.items():
                for item in items:
                    self._call("delete_object", Key=item["Key"], VersionId=item["VersionId"])
                self._first_versions.pop(name, None)

    @cached_property
    def _lock_settings(self) -> _Answer:
        answer = self._call("get_object_lock_configuration", (*_NO_LOCK, "NotImplemented"))
        return dict(answer.get("ObjectLockConfiguration", {}))

    def check_fit(self, *, locking: bool, erasable: bool) -> None:
        if locking and self._lock_settings.get("ObjectLockEnabled") != "Enabled":
            raise InputError(
                f"The bucket {self.bucket} does not have Object Lock, so it cannot keep to a "
                "retention date. Turn Object Lock on, or leave out --retain-until."
            )
        if erasable and self._lock_settings.get("Rule"):
            raise InputError(
                f"The bucket {self.bucket} has a default retention, which would lock pictures "
                "that may have to be erased. Remove that default, and use --retain-until."
            )

    def check_exclusive(self, name: str, content: bytes) -> None:
        if self.read_latest(name) is not None and self._put_new(name, content, None):
            raise InputError(
                f"{self.place} ignores conditional writes (If-None-Match), so two writers could "
                "overwrite each other. Upgrade the server, or use another store."
            )


def _fix(error: ClientError, key: str | None) -> str:
    refusal = error.response.get("Error", {})
    code = refusal.get("Code") or ""
    if code == "NoSuchBucket":
        return "Make the bucket first."
    if code == "InvalidObjectState":
        return (
            f"{key} is in cold storage. Restore it with `aws s3api restore-object`, wait until "
            "that is done, and run the command again."
        )
    # A missing right on the key comes as a plain AccessDenied, whose message names the action.
    if code.startswith("KMS.") or "kms:" in (refusal.get("Message") or ""):
        return (
            "The bucket is encrypted with a KMS key. Check that the key is enabled, and that you "
            "have kms:Decrypt on it and, to write, kms:GenerateDataKey."
        )
    return _SETTINGS


def _lock(retention: Retention) -> _Answer:
    end = datetime.datetime.combine(retention.until, datetime.time(23, 59, 59), datetime.UTC)
    return {"Mode": retention.mode.upper(), "RetainUntilDate": end}
