"""A user's folder of pictures, tables and a spec, and what a whole audit makes of it."""

import csv
import html
import io
import itertools
import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import yaml
from click.testing import CliRunner
from PIL import Image

from auditor.cli import main
from tests.needs import tool

ANIMALS = ["ant", "bee", "cat"]
RED, GREEN, BLUE = (200, 20, 20), (20, 200, 20), (20, 20, 200)
COLOURS = dict(zip(ANIMALS, (RED, GREEN, BLUE), strict=True))
RAW = {"resize": [16, 16], "size": 16, "mean": 0, "std": 1}
# Its first output answers to red, the second to green and the third to blue.
COLOUR_NETWORK = """
import torch
from torch import nn

def build(outputs=3):
    network = nn.Sequential(
        nn.Conv2d(3, 3, 1, bias=False), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(),
        nn.Linear(3, outputs, bias=False),
    )
    network[0].weight.data = torch.eye(3)[..., None, None]
    network[-1].weight.data = 5 * torch.eye(outputs, 3)
    return network.eval()
"""


def colour_model(classes=ANIMALS):
    keys = {"kind": "python", "name": "net:build", "arguments": {"outputs": len(classes)}}
    return keys | {"classes": list(classes), "preprocessing": RAW}


def colour_network(outputs=3):
    names = {}
    exec(COLOUR_NETWORK, names)
    return names["build"](outputs)


def words_of(page):
    page = re.sub(r"<style.*?</style>|</?(?:b|a|i)\b[^>]*>", "", page, flags=re.S)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", page)).split())


@dataclass
class Outcome:
    code: int
    console: str
    bundle: Path

    def read(self, name):
        assert self.code in (0, 1, 3), self.console
        return (self.bundle / name).read_text(encoding="utf-8")

    @cached_property
    def record(self):
        return json.loads(self.read("audit.json"))

    @cached_property
    def words(self):
        return words_of(self.read("report.html"))

    @property
    def accuracy(self):
        return self.record["performance"]["accuracy"]["value"]

    def rule(self, name):
        return next(rule for rule in self.record["rules"] if rule["id"] == name)

    def pdf(self, name):
        """The text without spaces, since a line may break anywhere."""
        text = subprocess.check_output([tool("pdftotext"), "-raw", self.bundle / name, "-"])
        return "".join(text.decode().split())

    def assert_refused(self, *phrases):
        assert self.code == 2, self.console
        assert "Traceback" not in self.console
        assert not self.bundle.exists()
        assert not leftovers(self.bundle)
        for phrase in phrases:
            assert phrase in self.console


def leftovers(bundle):
    return sorted(path.name for path in bundle.parent.glob(f".{bundle.name}.*"))


@cache
def _grainy(seed, colour, size, suffix):
    grain, content = np.random.default_rng(seed).integers(-20, 21, (size, size, 3)), io.BytesIO()
    image = Image.fromarray((grain + colour).astype(np.uint8))
    image.save(content, Image.registered_extensions()[suffix])
    return content.getvalue()


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.out = folder / "bundle"
        self._seeds = itertools.count()
        (folder / "net.py").write_text(COLOUR_NETWORK, encoding="utf-8")

    def save(self, name, image, **options):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        image.save(path, **options)
        return path

    def picture(self, name, colour=RED, size=16):
        """Save a picture of about this colour that differs from every other."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        colour = tuple(np.ravel(colour).tolist())
        path.write_bytes(_grainy(next(self._seeds), colour, size, path.suffix.lower()))
        return path

    def class_folders(self, colours=COLOURS, each=4):
        for name, colour in colours.items():
            for number in range(each):
                self.picture(f"images/{name}/{number}.png", colour)

    def table(self, name, rows):
        with (self.folder / name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(rows)
        return name

    def grouped(self, rows, column="lighting"):
        """Save a picture for each label, colour and group, and return the spec's `data`."""
        lines = [["path", "label", column]]
        for number, (label, colour, group) in enumerate(rows):
            self.picture(f"images/shot-{number}.png", colour)
            lines.append([f"images/shot-{number}.png", label, group])
        return {"audit": self.table("audit.csv", lines), "attributes": [column]}

    def spec(self, **keys):
        """`analyses=None` leaves the key out, so that all of them run."""
        usual = {"version": 1, "system": {"name": "Tagger"}, "model": colour_model()}
        usual |= {"data": {"audit": "images"}, "analyses": ["groups"]}
        spec = {key: value for key, value in (usual | keys).items() if value is not None}
        file = self.folder / "audit.yaml"
        file.write_text(yaml.safe_dump(spec, allow_unicode=True), encoding="utf-8")
        return file

    def command(self, *arguments, bundle=None):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        return Outcome(result.exit_code, result.output, bundle or self.out)

    def run(self, out=None, **keys):
        out = self.folder / out if out else self.out
        return self.command("run", self.spec(**keys), "--out", out, bundle=out)

    def start(self, *arguments, prelude="", **environment):
        """Start the command in a process of its own, after the code in `prelude`."""
        code = f"{prelude}\nfrom auditor.cli import main; main()"
        return subprocess.Popen(
            [sys.executable, "-c", code, *arguments],
            env=os.environ | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )

    def finish(self, process):
        console = process.communicate(timeout=600)[0]
        return Outcome(process.returncode, console, self.out)
