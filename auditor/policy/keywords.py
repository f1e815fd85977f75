"""The `keywords` check: no word that the policy lists may be flagged for a class."""

from auditor.policy.concepts import concept_key, gravest, not_run
from auditor.policy.limits import Outcome
from auditor.policy.steps import ASK
from auditor.record.naming import KeywordScreen
from auditor.record.phrases import counted, names, quoted
from auditor.record.rules import RuleResult
from auditor.record.schema import Measurements
from auditor.spec.rules import KeywordsRule


def check_keywords(rule: KeywordsRule, measurements: Measurements) -> RuleResult:
    demand = (
        f"No class may have {names(rule.concepts, most=10, last='or')} as a flagged keyword. The "
        "audit flags a word from the images' captions when that word sets a class apart."
    )
    if unknown := [a for a in measurements.analyses if a.code == "unknown_images"]:
        step = (
            f"{ASK} use a `forbidden` rule, or to name a captioning model that knows this kind of "
            "image under `instruments`."
        )
        outcome = Outcome("not_assessed", unknown[0].reason or "", next_step=step)
    elif measurements.naming is None:
        outcome = not_run("keywords", "The check of keywords", measurements)
    else:
        screens = {concept_key(screen.concept): screen for screen in measurements.naming.screens}
        outcome = gravest([_screen(word, screens.get(concept_key(word))) for word in rule.concepts])
        seen = {row.class_ for row in measurements.performance.classes if row.n}
        classes = measurements.classes
        unnamed = [c for c in classes if c.passed_over or (c.threshold is None and c.name in seen)]
        if unnamed and outcome.status == "pass":
            step = f"{ASK} use a `forbidden` rule, which covers every class"
            if all(c.passed_over for c in unnamed):
                step += ", or to list every class under `focus`"
            outcome = Outcome(
                "not_assessed",
                f"No keywords were made for {names([c.name for c in unnamed])}, so this check does "
                "not cover every class.",
                next_step=f"{step}.",
            )
    return outcome.result(rule, demand=demand)


def _screen(concept: str, screen: KeywordScreen | None) -> Outcome:
    if screen and screen.flagged_for:
        return Outcome(
            "fail",
            f"The word {quoted(concept)} is a flagged keyword for {names(screen.flagged_for)}.",
            next_step="A reviewer should look at the example pictures. A flagged keyword is a "
            "warning, and does not measure how much the model relies on the thing that it names.",
        )
    if screen is None or not screen.mentions or screen.score is None:
        return Outcome(
            "not_assessed",
            f"No caption mentions {quoted(concept)}, so the audit could not have flagged it.",
            next_step=f"{ASK} use a word that the captions use, or to use a `forbidden` rule, "
            "which tests the images themselves.",
        )
    return Outcome(
        "pass",
        f"The word {quoted(concept)} is in {counted(screen.mentions, 'caption')}, and is not "
        "flagged.",
    )
