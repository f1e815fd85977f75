import pytest

from tests.bundles import make_bundle


@pytest.mark.parametrize(
    ("caption", "shown"),
    [
        ("A cat sits. It is on a", "“A cat sits.”"),
        ("A cat sits. The objects are: 1. **Fore", "“A cat sits.”"),
        ("A cat on a", "“A cat on a” (This caption may be unfinished.)"),
    ],
)
def test_a_caption_is_never_cut_off_in_silence(read, tmp_path, caption, shown):
    words = read(make_bundle(tmp_path, caption=caption), "classes")
    assert shown in words
    assert "…" not in words
