import shutil

import pytest

from auditor.signoff import keys
from tests.browsers import chromium
from tests.bundles import make_bundle
from tests.factories import WEIGHTS
from tests.signoff.helpers import SETTLED, review, run, sign


@pytest.fixture(autouse=True)
def _own_settings(tmp_path, monkeypatch):
    monkeypatch.delenv("AUDITOR_PASSPHRASE", raising=False)
    monkeypatch.setattr(keys, "_ROUNDS", 1000)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))


def _key(name):
    @pytest.fixture(scope="session", name=name)
    def key(tmp_path_factory):
        prefix = tmp_path_factory.mktemp("keys") / name
        run("keygen", "--name", f"Example {name.title()}", "--out", prefix, "--no-passphrase")
        return prefix

    return key


reviewer, owner, stranger = _key("reviewer"), _key("owner"), _key("stranger")


@pytest.fixture
def weights(tmp_path):
    (tmp_path / "model.safetensors").write_bytes(WEIGHTS)
    return tmp_path / "model.safetensors"


@pytest.fixture
def draft(tmp_path):
    """Undecided, and held only by its two open findings."""
    return make_bundle(tmp_path / "draft").path


@pytest.fixture(scope="session")
def signed_once(tmp_path_factory, reviewer, owner):
    bundle = make_bundle(tmp_path_factory.mktemp("signed") / "bundle").path
    review(bundle, *SETTLED)
    sign(bundle, reviewer)
    sign(bundle, owner, "owner")
    return bundle


@pytest.fixture
def signed(signed_once, tmp_path):
    """Settled, then approved by the reviewer and the owner."""
    return shutil.copytree(signed_once, tmp_path / "signed")


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def page(browser):
    context, problems = browser.new_context(), []
    page = context.new_page()
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda log: "Security Policy" in log.text and problems.append(log.text))
    yield page
    context.close()
    assert not problems
