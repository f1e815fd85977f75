"""The second process that lays out a PDF."""

import os
import subprocess
import sys

import pytest

from auditor.errors import InputError
from auditor.report import pdf, pdf_worker

PADDING = f"<!--{'-x' * 20_000}-->"
pytestmark = pytest.mark.skipif((os.cpu_count() or 1) < 2, reason="one core starts no worker")


@pytest.fixture
def laid_out_here(monkeypatch):
    pages, write = [], pdf._write
    monkeypatch.setattr(pdf, "_write", lambda *given: pages.append(given[0]) or write(*given))
    return pages


def test_the_worker_does_the_work_and_runs_nothing_from_the_working_folder(
    laid_out_here, tmp_path, monkeypatch
):
    (tmp_path / "pickle.py").write_text("raise SystemExit(1)", encoding="utf-8")
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry not in ("", ".")])
    monkeypatch.chdir(tmp_path)
    undrawable = set()
    with pdf_worker.meanwhile(pdf.to_pdf, f"\N{ROCKET}{PADDING}", undrawable=undrawable) as finish:
        assert finish().startswith(b"%PDF")
    assert (undrawable, laid_out_here) == ({"\N{ROCKET}"}, [])


def test_an_error_in_the_worker_is_raised_here():
    page = f'<img src="logo.png">{PADDING}'
    with (
        pdf_worker.meanwhile(pdf.to_pdf, page, undrawable=set()) as finish,
        pytest.raises(InputError, match=r"logo\.png"),
    ):
        finish()


def test_a_worker_that_cannot_start_costs_only_time(laid_out_here, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "absent"))
    with pdf_worker.meanwhile(pdf.to_pdf, PADDING, undrawable=set()) as finish:
        assert finish().startswith(b"%PDF")
    assert laid_out_here == [PADDING]


def test_no_worker_outlives_a_failure(monkeypatch):
    started, popen = [], subprocess.Popen
    monkeypatch.setattr(
        subprocess, "Popen", lambda *a, **k: started.append(popen(*a, **k)) or started[-1]
    )
    with pytest.raises(KeyError), pdf_worker.meanwhile(pdf.to_pdf, PADDING, undrawable=set()):
        raise KeyError
    assert started[0].returncode is not None


@pytest.mark.parametrize("dies", [False, True])
def test_a_worker_that_was_started_early_is_used_unless_it_died(laid_out_here, dies):
    pdf_worker.start_early()
    (worker,) = pdf_worker._waiting
    if dies:
        worker.kill()
    with pdf_worker.meanwhile(pdf.to_pdf, PADDING, undrawable=set()) as finish:
        assert finish().startswith(b"%PDF")
    assert (worker.returncode != 0, bool(laid_out_here)) == (dies, dies)
