"""The manual's links lead somewhere, its YAML examples load, and its commands exist."""

import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import click
import pytest
import yaml
from markdown_it import MarkdownIt

from auditor.cli import main
from auditor.errors import InputError
from auditor.spec.loading import load_spec

ROOT = Path(__file__).resolve().parents[1]
FOLDERS = ("docs", "benchmarks", "examples", "tests")
PAGES = [*ROOT.glob("*.md"), *(page for f in FOLDERS for page in (ROOT / f).rglob("*.md"))]
# Examples are fragments, so each is laid over this spec.
SPEC = {
    "version": 1,
    "system": {"name": "Example"},
    "model": {"kind": "timm", "name": "resnet18.a1_in1k"},
    "data": {"audit": "audit.csv", "train": "train.csv", "attributes": ["gender", "age"]},
}
OTHER_FILES = {"keys", "decisions", "provisions"}  # trust lists, decisions and frameworks


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text("utf-8"))


def anchors(page):
    """As GitHub makes them."""
    parsed = tokens(page)
    titles = [parsed[i + 1] for i, token in enumerate(parsed) if token.type == "heading_open"]
    texts = ["".join(child.content for child in title.children) for title in titles]
    return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in texts}


def leads_somewhere(page, link):
    url = urlsplit(link)
    if url.scheme:
        return True
    target = page.parent / unquote(url.path) if url.path else page
    return target.exists() and (not url.fragment or url.fragment in anchors(target))


def spec_examples():
    for page in sorted(PAGES):
        for token in tokens(page):
            if token.type == "fence" and token.info == "yaml":
                example = yaml.safe_load(token.content)
                if not OTHER_FILES & example.keys():
                    yield pytest.param(example, id=f"{name_of(page)}:{token.map[0] + 1}")


@pytest.mark.parametrize("page", sorted(PAGES), ids=name_of)
def test_relative_links_and_anchors_resolve(page):
    children = [child for token in tokens(page) for child in token.children or ()]
    links = filter(None, (child.attrGet("href") or child.attrGet("src") for child in children))
    assert not [link for link in links if not leads_somewhere(page, link)]


@pytest.mark.parametrize("page", sorted(PAGES), ids=name_of)
def test_source_files_that_a_page_names_exist(page):
    named = re.findall(r"`((?:auditor|benchmarks|tests)/[a-z_/]+\.py)`", page.read_text("utf-8"))
    assert not [path for path in named if not (ROOT / path).is_file()]


def commands(group):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from ((f"{name} {inner}", each) for inner, each in commands(command))
        else:
            yield name, command


def test_the_list_of_commands_matches_the_command_line():
    page = (ROOT / "docs/commands.md").read_text("utf-8")
    rows = dict(re.findall(r"^\| `([a-z ]*[a-z])(.*)", page, re.MULTILINE))
    real = dict(commands(main))
    assert rows.keys() == real.keys()
    for name, row in rows.items():
        options = [param for param in real[name].params if isinstance(param, click.Option)]
        known = {flag for option in options for flag in option.opts}
        required = {option.opts[0] for option in options if option.required}
        assert set(re.findall(r"`(--[a-z-]+)`", row)) <= known, name
        assert required <= set(re.findall(r"\*\*`(--[a-z-]+)`", row)), name


@pytest.mark.parametrize("example", list(spec_examples()))
def test_examples_of_specs_and_policies_load(example, tmp_path):
    spec = SPEC | ({"policy": example} if "rules" in example else example)
    file = tmp_path / "audit.yaml"
    file.write_text(yaml.safe_dump(spec), "utf-8")
    with pytest.raises(InputError) as absent:
        load_spec(file)
    for path in map(Path, re.findall(r"\): (.+) does not exist", str(absent.value))):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch() if path.suffix[1:].isalpha() else path.mkdir()
    assert load_spec(file).system.name == spec["system"]["name"]
