"""What can be refused before torch is imported, which takes seconds and much memory."""

from auditor.data.loading import check_listings
from auditor.data.tables.reader import read_table
from auditor.data.tables.score_tables import read_scores
from auditor.spec.crosscheck import check_task
from auditor.spec.schema import Spec
from auditor.spec.text import check_file
from auditor.tasks.truth.reader import reader_type

_MAX_VOCABULARY_BYTES = 2 * 2**20


def check_without_model(spec: Spec) -> None:
    """Raise InputError for tables and folders that no model could be audited on."""
    model = spec.model
    check_task(spec)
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
