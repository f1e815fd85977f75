"""Recount each finding's counts, shares and rates from the table of images, and list differences.

python -m benchmarks.recount BUNDLE [BUNDLE ...]

It uses none of the auditor's code, apart from the command that exports the table.
"""

import argparse
import csv
import io
import json
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

EXACT, ONE_DECIMAL, WHOLE = 1e-6, 0.00051, 0.0051
Row = dict[str, str]


class Figure(NamedTuple):
    what: str
    stated: float | None
    counted: float | None
    rounding: float = EXACT

    @property
    def differs(self) -> bool:
        if self.stated is None or self.counted is None:
            return self.stated != self.counted
        return abs(self.stated - self.counted) > self.rounding


def figures(record: dict[str, Any], report: str, table: str) -> list[Figure]:
    """`report` is the HTML page, and `table` the text of `export --format images`."""
    if record.get("labels"):
        raise ValueError("Only single-label audits can be recounted.")
    rows = list(csv.DictReader(io.StringIO(table)))
    for row in rows:  # The table puts an apostrophe before what looks like a formula.
        row |= {k: re.sub(r"^'(?='*[=+\-@\t\r])", "", row[k]) for k in ("label", "prediction")}
    cards = re.findall(r'<article class="finding".*?</article>', report, flags=re.S)
    found = []
    for finding in record["findings"]:
        card = next((card for card in cards if f"<code>{finding['id']}</code>" in card), None)
        if finding.get("part_of"):  # The table on its card is its question's.
            card = None
        own = _of_finding(finding, [row for row in rows if row.get(finding["id"])], card)
        found += [figure._replace(what=f"{finding['id']}: {figure.what}") for figure in own]
    return found


def _of_finding(finding: dict[str, Any], rows: list[Row], card: str | None) -> Iterator[Figure]:
    """`rows` are the images on either of its sides."""
    id_, name = finding["id"], finding["class"]
    said: dict[str, dict[str, list[bool]]] = defaultdict(lambda: {"yes": [], "no": []})
    for row in rows:
        said[row["label"]][row[id_]].append(row["prediction"] == name)

    for share in finding.get("shares", []):
        if share["audit"] is not None:
            yes, no = map(len, said[share["class"]].values())
            counted = yes / (yes + no) if yes + no else None
            yield Figure(f"share of {share['class']}", share["audit"], counted)

    differences, withheld, cells = [], [], []
    for stated in finding["comparisons"]:
        among = stated["among"]
        is_withheld = (stated["difference"]["reason"] or "").startswith("Withheld")
        strata = [
            sides
            for label, sides in said.items()
            if (label == name) == (among == "own") and sides["yes"] and sides["no"]
        ]
        # Mantel and Haenszel's weights.
        weights = [1 / (1 / len(sides["yes"]) + 1 / len(sides["no"])) for sides in strata]
        rates = []
        for key, side in (("with", "yes"), ("without", "no")):
            count = sum(len(sides[side]) for sides in strata)
            rate = fmean([fmean(sides[side]) for sides in strata], weights) if strata else None
            yield Figure(f"images {key} it, {among}", stated[f"n_{key}"], count)
            given = None if is_withheld else rate
            yield Figure(f"rate {key} it, {among}", stated[f"rate_{key}"], given)
            rates += [] if rate is None else [rate]
            cells += [] if given is None else [(given, count)]
        if is_withheld:
            withheld.append(rates[0] - rates[1])
        elif (value := stated["difference"]["value"]) is not None:
            differences += [rates[0] - rates[1]] if rates else []
            yield Figure(f"difference, {among}", value, differences[-1] if rates else None)

    effect = max(differences, default=None)
    if (size := finding["effect"]["value"]) is not None:
        # The record does not say whether a withheld comparison had enough units to count.
        counting = [own for own in withheld if abs(own - size) <= EXACT]
        effect = max(differences + counting, default=None)
        yield Figure("effect", size, effect)
    if told := re.search(r" (\d+) points? (more|less) often", finding["sentence"]):
        sign = 1 if told[2] == "more" else -1
        yield Figure("effect in the sentence", sign * int(told[1]) / 100, effect, WHOLE)
    if card:
        shown = re.findall(r'"count">([\d.]+)% <span class="range">of ([\d,]+)', card)
        yield Figure("cells in the report", len(shown), len(cells))
        for (percent, images), (rate, count) in zip(shown, cells, strict=False):
            yield Figure("rate in the report", float(percent) / 100, rate, ONE_DECIMAL)
            yield Figure("images in the report", int(images.replace(",", "")), count)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundles", nargs="+", type=Path)
    wrong = 0
    for bundle in parser.parse_args().bundles:
        command = [sys.executable, "-m", "auditor", "export", bundle, "--format", "images"]
        table = subprocess.check_output(command, encoding="utf-8-sig")
        record = json.loads((bundle / "audit.json").read_bytes())
        counted = figures(record, (bundle / "report.html").read_text("utf-8"), table)
        differing = [figure for figure in counted if figure.differs]
        findings = len(record["findings"])
        print(f"{bundle}: {findings} findings, {len(counted)} figures, {len(differing)} differ")
        for figure in differing:
            print(f"  {figure.what} is given as {figure.stated}, and counted as {figure.counted}")
        wrong += len(differing)
    sys.exit(bool(wrong))


if __name__ == "__main__":
    main()
