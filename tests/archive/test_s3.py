"""What only S3 has: Object Lock, versions and delete markers."""

import pytest

from tests.archive.helpers import Archive
from tests.signoff.helpers import days, trusting

ClientError = pytest.importorskip("botocore.exceptions").ClientError
UNLOCKED = ("audits/annexes/", "audits/index.html")


def lasting(bucket):
    return [version for version in bucket.versions() if not version["Key"].startswith(UNLOCKED)]


def locks(bucket):
    held = (bucket.client.get_object_retention(**v)["Retention"] for v in lasting(bucket))
    return {(lock["Mode"], lock["RetainUntilDate"].date()) for lock in held}


def test_the_server_refuses_to_delete_all_but_the_annex(bucket, made):
    bucket.put(made.first, made.reviewer, "--retain-until", days(30))
    assert len(lasting(bucket)) == 11
    for version in lasting(bucket):
        with pytest.raises(ClientError, match="WORM"):
            bucket.client.delete_object(**version, BypassGovernanceRetention=True)
    (annex,) = bucket.versions("annexes/")
    bucket.client.delete_object(**annex)
    assert "no signed entry erases it" in bucket("verify", code=4)


def test_a_date_can_be_set_later_and_extended(bucket, made):
    bucket.put(made.first, made.reviewer)
    bucket.put(made.first, made.reviewer, "--retain-until", days(30), "--lock", "governance")
    assert locks(bucket) == {("GOVERNANCE", days(30))}
    bucket.put(made.twice, made.reviewer, "--retain-until", days(60))
    assert locks(bucket) == {("GOVERNANCE", days(60))}
    again = ("put", made.twice, *trusting(made.reviewer), "--retain-until", days(90))
    assert "which stays" in bucket(*again, "--lock", "compliance", code=2)
    assert f"keep until {days(60)} (governance lock)" in bucket("verify")


def test_what_is_laid_over_a_locked_object_shows_and_hides_nothing(bucket, made, tmp_path):
    id_, _ = bucket.put(made.first, made.reviewer, "--retain-until", days(30))
    record = next(v["Key"] for v in bucket.versions() if v["Key"].endswith("audit.json"))
    bucket.client.put_object(Bucket=bucket.bucket, Key=record, Body=b"{}")
    bucket.client.delete_object(Bucket=bucket.bucket, Key="audits/index/000001.json")
    assert bucket("verify", code=4).count("covered: ") == 2
    bucket("get", id_, "--out", tmp_path / "got", *trusting(made.reviewer))
    bucket.put(made.second, made.reviewer)
    assert len(bucket.versions("index/000001.json")) == 1


def test_a_bucket_without_object_lock_takes_no_date(new_bucket, made):
    plain = new_bucket(lock=False)
    put = ("put", made.first, *trusting(made.reviewer))
    assert "does not have Object Lock" in plain(*put, "--retain-until", days(30), code=2)
    assert not plain.contents()
    id_, _ = plain.put(made.first, made.reviewer)
    plain("erase", id_, "--reason", "Ended", "--key", f"{made.reviewer}.key", *put[2:])
    assert not plain.versions("annexes/")
    plain("verify")


def test_a_default_retention_would_lock_the_pictures(bucket, made):
    rule = {"DefaultRetention": {"Mode": "COMPLIANCE", "Days": 30}}
    bucket.client.put_object_lock_configuration(
        Bucket=bucket.bucket, ObjectLockConfiguration={"ObjectLockEnabled": "Enabled", "Rule": rule}
    )
    assert "default retention" in bucket("put", made.first, *trusting(made.reviewer), code=2)
    assert "default retention" in bucket("put", made.draft, "--pending", code=2)
    assert not bucket.contents()


@pytest.fixture
def altered_requests(monkeypatch):
    from botocore.client import BaseClient

    def alter(change):
        call = BaseClient._make_api_call
        monkeypatch.setattr(
            BaseClient,
            "_make_api_call",
            lambda self, name, given: call(self, name, change(name, given)),
        )

    return alter


def test_a_server_that_ignores_conditional_writes_is_refused(bucket, made, altered_requests):
    altered_requests(lambda _, given: {k: v for k, v in given.items() if k != "IfNoneMatch"})
    assert "ignores conditional" in bucket("put", made.first, *trusting(made.reviewer), code=2)


def test_long_listings_are_read_to_the_end(bucket, made, altered_requests):
    _, head = bucket.put(made.first, made.reviewer)
    record = next(v["Key"] for v in bucket.versions() if v["Key"].endswith("run.log"))
    altered_requests(lambda name, given: given | ({"MaxKeys": 3} if "Versions" in name else {}))
    assert "Warning" not in bucket("verify", "--head", head, *trusting(made.reviewer))
    bucket.client.delete_object(Bucket=bucket.bucket, Key=record)
    assert "run.log" in bucket("verify", code=4)


def test_the_region_is_read_as_the_aws_cli_reads_it(monkeypatch):
    from auditor.archive.s3 import S3Store

    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9")  # Nothing is sent.
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-west-2")
    assert S3Store("s3://example")._client.meta.region_name == "us-west-2"
    monkeypatch.setenv("AWS_REGION", "eu-central-1")
    assert S3Store("s3://example")._client.meta.region_name == "eu-central-1"


@pytest.mark.parametrize(
    ("code", "message", "fix"),
    [
        ("InvalidObjectState", "The operation is not valid", "is in cold storage. Restore it"),
        ("AccessDenied", "User is not authorized to perform: kms:Decrypt", "have kms:Decrypt"),
        ("KMS.DisabledException", "The key is disabled.", "that the key is enabled"),
    ],
)
def test_an_annex_that_cannot_be_read_says_why_and_can_be_erased(
    bucket, made, altered_requests, code, message, fix
):
    def refuse(name, given):
        if name == "GetObject" and "/annexes/" in given["Key"]:
            raise ClientError({"Error": {"Code": code, "Message": message}}, name)
        return given

    id_, _ = bucket.put(made.first, made.reviewer)
    altered_requests(refuse)
    assert fix in bucket("verify", code=2)
    key = ("--key", f"{made.reviewer}.key", *trusting(made.reviewer))
    bucket("erase", id_, "--reason", "Ended", *key)
    assert not bucket.versions("annexes/")
    bucket("verify")


def test_wrong_settings_are_bad_input(bucket, monkeypatch):
    assert "Make the bucket first" in Archive("s3://no-such-bucket")("list", code=2)
    assert "names no bucket" in Archive("s3://")("list", code=2)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not the secret")
    assert "Check the AWS credentials" in bucket("list", code=2)
