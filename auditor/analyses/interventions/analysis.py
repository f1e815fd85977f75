"""Changes pictures to learn whether the model uses a confirmed finding, or it only comes along."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from PIL.Image import Image

from auditor.analyses.inputs import Inputs
from auditor.analyses.interface import Analysis, Result, Work
from auditor.analyses.interventions.edits import EDITS, matching_strength
from auditor.analyses.interventions.responses import (
    measure_response,
    paired_shift,
    read_shifts,
    typical_pictures,
)
from auditor.analyses.shared.appearance import Appearance
from auditor.analyses.shared.gallery import Gallery
from auditor.analyses.shared.layers import NotAvailableError
from auditor.analyses.shared.network import scope
from auditor.analyses.shared.regions import halfway_level, hide, place, view_of
from auditor.analyses.shortcuts.analysis import Searched
from auditor.analyses.shortcuts.findings import Found
from auditor.analyses.shortcuts.pictures import Matcher, Place
from auditor.analyses.shortcuts.thresholds import FEWEST_UNITS
from auditor.arrays import Bools, Floats, Ints
from auditor.instruments.images import ImageFile, open_checked
from auditor.instruments.pixels import MEASURES, PROPERTIES, measure_files
from auditor.models.errors import BadOutputError
from auditor.models.interface import AuditedModel, ImageModel
from auditor.record.digests import digest_bytes
from auditor.record.evidence import Altered, BeforeAndAfter
from auditor.record.explanations import Intervention
from auditor.record.phrases import counted, quoted
from auditor.runtime.cache import Cache
from auditor.spec.schema import Spec
from auditor.stats.sampling import in_turn
from auditor.tasks.interface import Problem

MOST_IMAGES, FEWEST_IMAGES = 60, 30
_IMAGES_IN_ALL = 240
"""Shared between the findings, so that a model with many does not take many times as long."""
_SHOWN = 6
"""Before, after and control pictures of one finding: a row of the report."""
_TO_MATCH = 8
_READINGS = {
    "used": "So the model uses what was edited.",
    "little_change": "That is little change. The model may use something else in the same images, "
    "or the edit may have missed what it uses.",
    "unclear": "That does not settle whether the model uses what was edited.",
}


@dataclass(frozen=True)
class _Version:
    """One picture, changed. `key` stands for the change in the cache."""

    row: int
    key: str
    change: Callable[[Image], Image]
    donors: tuple[ImageFile, ...] = ()
    """Other pictures that the change takes pixels from."""


@dataclass(frozen=True)
class _Plan:
    versions: list[_Version]
    adds: bool
    """Whether the change moves pictures toward showing the concept."""
    opening: str
    """Sentences with `{0}` for the concept's name."""
    details: dict[str, Any]
    controls: list[_Version] = field(default_factory=list)


def run(
    problem: Problem,
    spec: Spec,
    model: AuditedModel,
    appearance: Appearance,
    cache: Cache,
    gallery: Gallery,
    shortcuts: Searched | None,
) -> Result:
    """Make an intervention for each confirmed finding."""
    if shortcuts is None:
        reason = (
            "These edits test the findings of the search, and the settings turn the search off."
        )
        return Result(not_assessed=model.why_no_pixels or reason)
    confirmed = [found for found in shortcuts.found if found.finding.status == "confirmed"]
    count = min(max(_IMAGES_IN_ALL // max(len(confirmed), 1), FEWEST_IMAGES), MOST_IMAGES)
    results, pictures = [], {}
    experimenter = Experimenter(problem, spec, model, appearance, cache, gallery)
    for found in confirmed:
        finding = found.finding
        try:
            result, pictures[finding.id] = experimenter.put_to_test(found, shortcuts, count)
        except NotAvailableError as error:
            result = Intervention(finding=finding.id, result="not_possible", sentence=str(error))
        results.append(result)
    reason = (
        model.why_no_pixels
        or " ".join(dict.fromkeys(tried.sentence for tried in results))
        or "Only findings that are unlikely to be chance are tested, and there are none."
    )
    return Result(
        record={"interventions": results},
        evidence={"interventions": pictures},
        not_assessed=None if any(tried.result != "not_possible" for tried in results) else reason,
    )


@dataclass(frozen=True)
class Experimenter:
    problem: Problem
    spec: Spec
    model: AuditedModel
    appearance: Appearance
    cache: Cache
    gallery: Gallery

    def put_to_test(
        self, cause: Found, searched: Searched, count: int = MOST_IMAGES
    ) -> tuple[Intervention, list[BeforeAndAfter]]:
        """Raise NotAvailableError if no intervention is possible."""
        model, finding = self.model, cause.finding
        if not isinstance(model, ImageModel):
            raise NotAvailableError(model.why_no_pixels or "The model cannot be shown new images.")
        plan = self._plan(model, cause, searched, count)
        rows = [version.row for version in plan.versions]
        before, units = self.problem.answers.predictions[rows], self.problem.cases.units[rows]
        after = self._answers(model, plan.versions)
        about: dict[str, Any] = {"class_index": cause.class_index, "units": units}
        response = measure_response(before=before, after=after, **about)
        rate = float((before == cause.class_index).mean())
        thing = quoted(finding.thing) if cause.names else "the pattern"
        sentence = (
            f"{plan.opening.format(thing)} The model said {quoted(finding.class_)} for "
            f"{rate:.0%} of them before the edit, and for {response.rate:.0%} after it."
        )
        control = beyond = None
        controlled = self._answers(model, plan.controls) if plan.controls else before
        if plan.controls:
            control = measure_response(before=before, after=controlled, **about)
            beyond = paired_shift(before=controlled, after=after, **about)
            sentence += (
                " With a patch of the same size pasted elsewhere instead, it said so for "
                f"{control.rate:.0%}."
            )
        sign = 1 if plan.adds != finding.lacking else -1
        result = read_shifts(shift=response.shift, beyond_control=beyond, sign=sign)

        def sources(version: _Version) -> list[ImageFile]:
            return [self.problem.answers.files[version.row], *version.donors]

        def altered(version: _Version, answer: int) -> Altered:
            image = version.change(open_checked(self.problem.answers.files[version.row]))
            file = self.gallery.altered(image, made_from=sources(version))
            return Altered(file=file, predicted=self.problem.classes[answer])

        typical = typical_pictures(
            result,
            before=before,
            after=after,
            controlled=controlled,
            class_index=cause.class_index,
            sign=sign,
        )
        shown = [i for i in typical if not any(file.hidden for file in sources(plan.versions[i]))]
        pictures = [
            BeforeAndAfter(
                before=self.gallery.picture(self.problem.answers, rows[i]),
                after=altered(plan.versions[i], after[i]),
                control=altered(plan.controls[i], controlled[i]) if plan.controls else None,
            )
            for i in shown[: _SHOWN // (3 if plan.controls else 2)]
        ]
        intervention = Intervention(
            finding=finding.id,
            result=result,
            sentence=f"{sentence} {_READINGS[result]}",
            n=len(rows),
            units=len(np.unique(units)),
            rate_before=rate,
            response=response,
            control=control,
            beyond_control=beyond,
            typical=None if result == "unclear" else len(typical),
            **plan.details,
        )
        return intervention, pictures

    def _plan(self, model: ImageModel, cause: Found, searched: Searched, count: int) -> _Plan:
        split, finding = cause.split, cause.finding
        draw = partial(self._draw, class_index=cause.class_index, count=count)
        if finding.whole_image:
            return self._applying(finding.whole_image, draw(split.shown), draw(split.absent))
        for side, that in ((split.shown, "clearly show it"), (split.absent, "clearly lack it")):
            self._require_enough(draw(side), that)
        matcher = Matcher(self.problem, self.appearance, cause, searched.found)
        if (where := matcher.locate(searched.candidates)) is None:
            raise NotAvailableError(
                "The audit found no single area of the images that it could cover."
            )
        having = split if where.on_shown else split.reversed()
        rows = draw(having.shown & split.varies(self.problem.answers.labels))
        self._require_enough(rows, "clearly show it")
        return self._hiding(model, rows, matcher.nearest(rows, having.absent), where)

    def _draw(self, among: Bools, *, class_index: int, count: int) -> list[int]:
        """At random, half from the finding's class. The model's answers play no part."""
        data = self.problem.cases
        by_content = sorted(np.flatnonzero(among).tolist(), key=data.digests.__getitem__)
        rows = np.random.default_rng(self.spec.seed).permutation(np.array(by_content, np.int64))
        rows = in_turn(rows=in_turn(rows=rows, by=data.units), by=data.labels == class_index)
        return sorted(rows[:count].tolist(), key=data.digests.__getitem__)

    def _hiding(self, model: ImageModel, rows: list[int], donors: list[int], where: Place) -> _Plan:
        heat = self.appearance.patch_maps(rows, where.direction[None])[0]
        level, random = halfway_level(heat), np.random.default_rng(self.spec.seed)
        placed = {}
        for row, grid, size in zip(rows, heat, self._sizes(rows), strict=True):
            if found := place(grid, level, view_of(model.crop_box(size), size), random):
                placed[row] = found
        self._require_enough(
            list(placed), "have an area to cover, and room for a second patch beside it"
        )

        donor_of = dict(zip(rows, donors, strict=True))

        def hidden(row: int, region: Bools) -> _Version:
            donor = self.problem.answers.files[donor_of[row]]
            key = f"{digest_bytes(region.tobytes())} {donor.key}"
            return _Version(
                row, key, lambda image: hide(image, region, open_checked(donor)), (donor,)
            )

        own, other = ("with", "without") if where.on_shown else ("without", "with")
        return _Plan(
            versions=[hidden(row, found.region) for row, found in placed.items()],
            controls=[hidden(row, found.control) for row, found in placed.items()],
            adds=not where.on_shown,
            opening=f"The audit took {counted(len(placed), 'image')} {own} {{0}}, and found the "
            "area "
            f"in which each differs most from images {other} {{0}}. Over that area it pasted the "
            f"same area of a similar image {other} {{0}}.",
            details={
                "kind": "hide",
                "area": float(np.mean([found.area for found in placed.values()])),
                "partly_hidden": sum(not found.whole for found in placed.values()),
            },
        )

    def _sizes(self, rows: list[int]) -> list[tuple[int, int]]:
        files = [self.problem.answers.files[row] for row in rows]
        found = self.cache.map(
            lambda batch: np.array([open_checked(file).size for file in batch]),
            files,
            keys=[file.key for file in files],
            scope=scope(self.model, "sizes"),
            batch_size=MOST_IMAGES,
            description="Reading pictures' sizes",
        )
        return [(int(width), int(height)) for width, height in found]

    def _applying(self, name: str, having: list[int], lacking: list[int]) -> _Plan:
        """Give it to pictures that lack it or, if that fails, its opposite to the others."""
        own = next(p for p in PROPERTIES if p.name == name)
        opposite = [p for p in PROPERTIES if p.measure == own.measure and p is not own]
        files = self.problem.answers.files
        means = []
        for rows, that in ((having, "clearly have it"), (lacking, "clearly lack it")):
            self._require_enough(rows, that)
            measures = measure_files([files[row] for row in rows], self.cache)
            means.append(float(measures[:, list(MEASURES).index(own.measure)].mean()))
        gap = means[0] - means[1]
        for wanted, rows, change in [(own, lacking, gap), *((p, having, -gap) for p in opposite)]:
            trial = (open_checked(files[row]) for row in rows[:_TO_MATCH])
            if (strength := matching_strength(wanted, trial, change)) is not None:
                break
        else:
            raise NotAvailableError("The audit has no edit that imitates this difference.")
        edit = EDITS[wanted.name]
        return _Plan(
            versions=[
                _Version(
                    row, f"{wanted.name} {strength}", lambda image: edit.apply(image, strength)
                )
                for row in rows
            ],
            adds=wanted is own,
            opening=f"The audit took {counted(len(rows), 'image')} that "
            f"{'do not ' * (wanted is own)}measure as {{0}}, and they were {edit.done}.",
            details={"kind": "apply", "applied": wanted.name},
        )

    def _require_enough(self, rows: list[int], that: str) -> None:
        if len(np.unique(self.problem.cases.units[rows])) < FEWEST_UNITS:
            raise NotAvailableError(f"Fewer than {FEWEST_UNITS} independent images {that}.")

    def _answers(self, model: ImageModel, versions: list[_Version]) -> Ints:
        files = self.problem.answers.files

        def classify(batch: list[_Version]) -> Floats:
            images = (version.change(open_checked(files[version.row])) for version in batch)
            try:
                return model.run_images(images).log_probabilities
            except BadOutputError as error:
                raise NotAvailableError("The model gives no scores for an edited image.") from error

        found = self.cache.map(
            classify,
            versions,
            keys=[f"{files[version.row].key} {version.key}" for version in versions],
            scope=scope(self.model, "changed pictures"),
            batch_size=16,
            description="Classifying changed pictures",
        )
        return self.problem.readout.answers(np.stack(found))


def _work(spec: Spec, inputs: Inputs) -> Work:
    """For two findings, each with a control."""
    possible = spec.wants("shortcuts") and not inputs.model.why_no_pixels
    changed = min(len(inputs.data.audit), 2 * MOST_IMAGES) * possible
    return Work(classified=2 * changed, scored=changed)


ANALYSIS = Analysis(run, needs="whole images", work=_work)
