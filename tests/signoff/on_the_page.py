"""What a person does on the review page, in a browser."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from auditor.record.bundle import open_bundle
from auditor.signoff.decisions import read_decisions

PASSPHRASE = "three plain words"
PAUSE_MS = 0


def press(page, name, role="button"):
    page.wait_for_timeout(PAUSE_MS)
    with page.expect_navigation(timeout=300_000):
        page.get_by_role(role, name=name).click(timeout=300_000)


def decide(page, button, reason="Staff check every result.", until=None, name="First Reviewer"):
    page.get_by_label("Your name").fill(name)
    page.get_by_label("Your reason").fill(reason)
    if until is not None:
        page.get_by_label("Last day").fill(str(until))
    press(page, button)


def make_key(page, name):
    page.get_by_label("Name on the key").fill(name)
    page.get_by_label("New passphrase").fill(PASSPHRASE)
    page.get_by_label("Repeat it").fill(PASSPHRASE)
    press(page, "Make my key")


def ask_to_sign(page, verb, role=None):
    page.get_by_label("Your passphrase").fill(PASSPHRASE)
    if role and page.locator("select[name=role]").count():
        page.get_by_label("Your role").select_option(role)
    elif role:
        page.get_by_label("Your role").fill(role)
    press(page, verb)


def public_key(page, name):
    return Path(page.locator("li", has_text=f"key of {name}").locator("code").first.inner_text())


def says(page, *texts):
    shown = page.inner_text("main")
    for text in texts:
        assert text in shown


def aside(command, *arguments):
    """Signing starts an event loop, and Playwright holds this thread's."""
    with ThreadPoolExecutor() as pool:
        pool.submit(command, *arguments).result()


def standing(bundle):
    return {made.subject: made.decision for made in read_decisions(open_bundle(bundle))}
