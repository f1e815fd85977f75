"""What can be refused before torch is imported, which takes seconds and much memory."""

from auditor.data.boxes.layouts import layouts_at
from auditor.data.loading import check_listings
from auditor.data.tables.reader import read_table
from auditor.data.tables.score_tables import read_scores
from auditor.errors import InputError
from auditor.spec.crosscheck import check_task
from auditor.spec.schema import Spec
from auditor.spec.text import check_file
from auditor.tasks.truth.reader import reader_type

_MAX_VOCABULARY_BYTES = 2 * 2**20


def check_without_model(spec: Spec) -> None:
    """Raise InputError for tables and folders that no model could be audited on."""
    check_task(spec)
    try:
        _check_files(spec)
    except InputError as error:
        source = spec.data.audit
        if spec.model.is_detector or not any(own.is_certain() for own in layouts_at(source)):
            raise
        raise InputError(
            f"{spec.where('model', 'task')}: {source} holds true boxes. To audit a detector on "
            f"them, set `model.task: detection`. For a classifier:\n{error}"
        ) from None


def _check_files(spec: Spec) -> None:
    model = spec.model
    is_table = model.kind == "predictions" and not model.is_detector
    if is_table and (file := model.file or model.weights):
        read_scores(file, encoding=spec.data.encoding)
    for answers in (spec.groups.checked_labels, spec.explain.judgements):
        if answers and answers.exists():
            read_table(answers)
    if words := spec.search.vocabulary_file:
        check_file(words, max_bytes=_MAX_VOCABULARY_BYTES, kind="a list of concepts")
    if reader := reader_type(spec).before_model(spec):
        check_listings(reader)
