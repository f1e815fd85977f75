"""A certificate vouches for its key only between its dates."""

import datetime

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from tests.signoff.helpers import SETTLED, clock_at, days, gate, review, sign, trust_list, verify


@pytest.fixture
def certified(reviewer, tmp_path):
    """Write a certificate for the reviewer's key, between two distances from now, in days."""
    key = serialization.load_pem_private_key(reviewer.with_suffix(".key").read_bytes(), None)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "Example Reviewer")])

    def write(first, last):
        now = datetime.datetime.now(datetime.UTC)
        start, end = (now + datetime.timedelta(days=count) for count in (first, last))
        builder = x509.CertificateBuilder(name, name, key.public_key(), 1, start, end)
        file = tmp_path / f"{first} to {last}.pem"
        file.write_bytes(
            builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
        )
        return file

    return write


@pytest.fixture
def signed_last_month(draft, reviewer):
    review(draft, *SETTLED)
    with clock_at(days(-30)):
        sign(draft, reviewer)
    return draft


@pytest.mark.parametrize("period", [(-3000, -2000), (1, 9), (0.01, 9)])
def test_a_signature_outside_the_dates_is_not_trusted(signed, reviewer, certified, period):
    file = certified(*period)
    listed = trust_list(file.parent, (reviewer, {"key": str(file), "until": days(900)}))
    for keys in ([file], [listed], [file, reviewer]):
        assert "its certificate is valid only from" in verify(signed, *keys, code=4)
        gate(signed, *keys, code=4)
    gate(signed, certified(-1, 1), code=0)


@pytest.mark.parametrize("last", [-10, -0.001])
def test_one_that_has_run_out_verifies_but_releases_nothing(signed_last_month, certified, last):
    file = certified(-60, last)
    verify(signed_last_month, file)
    assert "A certificate is valid from" in gate(signed_last_month, file, code=4)
    gate(signed_last_month, file, code=0, more=["--as-of", days(-20)])
    gate(signed_last_month, file, code=4, more=["--as-of", days(1)])
    gate(signed_last_month, file, certified(-11, 300), code=0)


def test_a_list_narrows_the_dates(signed_last_month, reviewer, certified):
    file = certified(-60, 60)
    listed = trust_list(file.parent, (reviewer, {"key": str(file), "until": days(-1)}))
    gate(signed_last_month, listed, file, code=4)
