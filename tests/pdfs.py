"""A layout takes seconds, so PDFs are blank unless a test asks for real ones."""

import io
import sys
from contextlib import contextmanager
from types import ModuleType

import pytest
from pyhanko.sign import signers
from pypdf import PdfWriter

from auditor.record.digests import digest_bytes
from auditor.report import pdf
from tests import needs

_TO_PDF, _FITS, _SIGN_PDF = pdf.to_pdf, pdf.fits_one_page, signers.sign_pdf


def _blank(html, **_):
    """Different pages give different files."""
    writer, content = PdfWriter(), io.BytesIO()
    writer.add_blank_page(72, 72)
    writer.add_metadata({"/Title": digest_bytes(html.encode())})
    writer.write(content)
    return content.getvalue() + b"%\0\n"  # So that git takes it for binary, as it does a real one.


def _marked(writer, metadata, **_):
    mark = f"% {metadata.name}: {metadata.reason}\n".encode()
    return io.BytesIO(writer.prev.stream.getvalue() + mark)


@contextmanager
def blank():
    with pytest.MonkeyPatch.context() as patch:
        if pdf.missing_library():
            patch.setitem(sys.modules, "weasyprint", ModuleType("weasyprint"))
        patch.setattr(pdf, "to_pdf", _blank)
        patch.setattr(pdf, "fits_one_page", lambda _: True)
        patch.setattr(signers, "sign_pdf", _marked)
        yield


@contextmanager
def real():
    needs.pango()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pdf, "to_pdf", _TO_PDF)
        patch.setattr(pdf, "fits_one_page", _FITS)
        patch.setattr(signers, "sign_pdf", _SIGN_PDF)
        yield
