"""Margin mining: each class's exemplars, among a problem's audit and training cases."""

from dataclasses import dataclass
from functools import cached_property

from auditor.analyses.shared.appearance import Appearance
from auditor.analyses.shared.exemplars import Exemplars, Focus, choose_focus, select_exemplars
from auditor.arrays import Floats
from auditor.models.interface import AuditedModel
from auditor.spec.schema import Spec
from auditor.tasks.classifying import classify
from auditor.tasks.interface import Problem
from auditor.tasks.outcomes import Classified


@dataclass(eq=False)
class Mining:
    problem: Problem
    spec: Spec
    model: AuditedModel
    appearance: Appearance
    warnings: list[str]

    @cached_property
    def images(self) -> Classified:
        """The audit's cases in their own rows, then the training cases."""
        problem, train, cache = self.problem, self.problem.data.train, self.appearance.cache
        if train is None:
            return problem.answers
        rows = [row for row, path in enumerate(train.paths) if self.model.covers(path)]
        if len(rows) < len(train):
            self.warnings.append(
                f"The example pictures cannot come from {len(train) - len(rows):,} of the "
                f"{len(train):,} training images, because the table of the model's answers leaves "
                "them out."
            )
        if not rows:
            return problem.answers
        title = "Classifying training images"
        trained = classify(self.model, problem.readout, train.take(rows), cache, title)
        return problem.answers.followed_by(trained)

    @cached_property
    def focus(self) -> Focus:
        images, classes = self.images, self.problem.classes
        wanted = [classes.index(name) for name in self.spec.focus]
        focus = choose_focus(labels=images.labels, predictions=images.predictions, wanted=wanted)
        self.warnings += focus.warnings(classes, asked=self.spec.focus)
        return focus

    @cached_property
    def exemplars(self) -> dict[int, Exemplars]:
        """By class, in the rows of `images`."""
        return self.exemplars_among(self.images, self.focus.classes)

    def exemplars_among(self, images: Classified, classes: list[int]) -> dict[int, Exemplars]:
        chosen = select_exemplars(
            classes=classes,
            latents=self.latents_of(images),
            labels=images.kinds,
            scores=images.scores,
            k=self.spec.naming.k,
            seed=self.spec.seed,
        )
        # No failure is surer than another, so they are chosen to cover the rest, as right ones are.
        if self.problem.is_one_sided and (failed := chosen.get(0)):
            chosen[0] = Exemplars(correct=failed.misclassified, misclassified=failed.correct)
        return chosen

    def latents_of(self, images: Classified) -> Floats:
        if images.latents is None:
            return self.appearance.instruments.scorer.embed_images(images.files)
        return images.latents
