import pytest

from auditor.record.phrases import amount
from tests.factories import make_record


@pytest.mark.parametrize(
    ("fraction", "text"),
    [
        (0.0, "0%"),
        (1e-15, "0%"),
        (0.0004, "0.04%"),
        (0.1234, "12.3%"),
        (400_000 / 400_002, "99.9995%"),
        (1 - 1e-15, "100%"),
        (1.0, "100%"),
    ],
)
def test_only_none_is_0_and_only_all_is_100(fraction, text):
    assert amount(fraction) == text


def test_a_few_images_left_out_of_very_many():
    data = make_record().data.model_copy(update={"listed": 400_002, "skipped": 2})
    assert "2 of 400,002 listed images (0.0005%)" in make_record(data=data).rules[-1].sentence
