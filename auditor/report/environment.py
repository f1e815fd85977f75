"""The sandbox in which templates run, built-in and users' alike."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from jinja2 import ChoiceLoader, FileSystemLoader, PrefixLoader, StrictUndefined, TemplateNotFound
from jinja2.sandbox import ImmutableSandboxedEnvironment
from markupsafe import Markup
from pydantic import BaseModel

from auditor.errors import AuditorError, InputError
from auditor.policy.group_rates import gap_ends
from auditor.report import wording
from auditor.report.boxes import BOX_FILTERS
from auditor.report.cards import CARD_FILTERS
from auditor.report.charts import CHARTS
from auditor.report.curve_charts import CURVE_CHARTS
from auditor.report.explanations import explained_once
from auditor.report.intervals import INTERVAL_FILTERS
from auditor.report.margin_chart import MARGIN_CHARTS
from auditor.report.on_screen import on_screen
from auditor.report.output_limits import excerpt
from auditor.report.robustness import ROBUSTNESS_CHARTS
from auditor.report.states import STATE_FILTERS
from auditor.report.tables import cell_estimate
from auditor.version import shipped_folder

BUILT_IN = shipped_folder("templates")


class _Sandbox(ImmutableSandboxedEnvironment):
    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        # A model's methods include ones that read files, so templates get its fields alone.
        if isinstance(obj, BaseModel):
            return not (callable(value) or attr.startswith("_"))
        return super().is_safe_attribute(obj, attr, value)


def make_environment(templates: Path | None) -> ImmutableSandboxedEnvironment:
    if templates is not None and not templates.is_dir():
        raise InputError(f"{templates} is not a folder. Name a folder of templates.")
    folders = [templates, BUILT_IN] if templates else [BUILT_IN]
    originals = PrefixLoader({"builtin": FileSystemLoader(BUILT_IN)})
    environment = _Sandbox(
        loader=ChoiceLoader([FileSystemLoader(folders, encoding="utf-8-sig"), originals]),
        autoescape=True,
        auto_reload=False,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        wording.FILTERS | STATE_FILTERS | CARD_FILTERS | BOX_FILTERS | INTERVAL_FILTERS,
        on_screen=on_screen,
        excerpt=excerpt,
        explained_once=explained_once,
        gap_ends=gap_ends,
        recall=cell_estimate,
    )
    environment.globals["chart"] = CHARTS | MARGIN_CHARTS | ROBUSTNESS_CHARTS | CURVE_CHARTS
    environment.tests["template"] = lambda name: any((f / name).is_file() for f in folders)
    environment.filters["rendered"] = lambda name, context: Markup(
        environment.get_template(name).render(context)
    )
    return environment


def unused_folder_warning(templates: Path | None) -> list[str]:
    if templates is None or any(
        (BUILT_IN / name).is_file() or name.startswith("frameworks/")
        for name in FileSystemLoader(templates).list_templates()
    ):
        return []
    return [
        f"No file in {templates} has the name of a built-in template, such as brand.css or "
        "sections/summary.html, so the report is unchanged."
    ]


@contextmanager
def blaming(templates: Path | None) -> Iterator[None]:
    """Report a failure under a user's templates as bad input, with its file and line."""
    try:
        yield
    except AuditorError:
        raise
    except Exception as error:
        if templates is None:
            raise
        place = str(templates)
        for frame in traceback.extract_tb(error.__traceback__):
            file = Path(frame.filename)
            if file.suffix != ".py" and file.resolve().is_relative_to(templates.resolve()):
                place = f"{file}, line {frame.lineno}"
        cause = str(error).rstrip(".")
        if isinstance(error, TemplateNotFound):
            cause = f"there is no template {error.name!r}"
        elif isinstance(error, UnicodeDecodeError):
            cause = "a template is not saved as UTF-8"
        raise InputError(
            f"{place}: {cause}. Fix the template, or remove it to use the built-in one."
        ) from error
