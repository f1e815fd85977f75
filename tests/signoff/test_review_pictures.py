"""The review page's pictures, in a browser."""

from playwright.sync_api import expect

from tests.browsers import misfits
from tests.bundles import make_bundle
from tests.factories import make_attribute
from tests.signoff.reviewing import serving


def test_pictures_enlarge_and_a_key_answers_nothing_meanwhile(page, tmp_path):
    groups = {"indoors": (200, 0.9), "outdoors": (200, 0.9)}
    bundle = make_bundle(
        tmp_path / "b", attributes=[make_attribute("place", groups, source="model-labelled")]
    )
    shown = page.get_by_role("dialog")
    with serving(bundle.path) as server:
        page.goto(f"{server.url}check/0/0")
        page.locator("main img").first.press("Enter")
        expect(shown.locator("p")).to_have_text("The picture to check")
        page.keyboard.press("0")
        page.keyboard.press("Escape")
        expect(shown).to_have_count(0)
        assert page.url.endswith("check/0/0")
        assert misfits(page) == []
        page.goto(server.url)
        assert misfits(page) == []
        page.goto(f"{server.url}finding/0")
        assert misfits(page) == []
        page.locator("main img").first.click()
        expect(shown).to_contain_text("Model says")
        assert shown.locator("img").bounding_box()["width"] == 390
        shown.get_by_role("button", name="Close").click()
        expect(shown).to_have_count(0)
