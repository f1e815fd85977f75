"""HTML to PDF, with no file or network access and no silently lost character."""

import contextlib
import datetime
import gc
import io
import logging
import re
import sys
import unicodedata
from collections.abc import Iterator
from typing import Any

from auditor.errors import InputError

_INSTALL = {
    # Only Homebrew's own Python looks in its folder of libraries without being told.
    "darwin": 'brew install pango && export DYLD_FALLBACK_LIBRARY_PATH="$(brew --prefix)/lib"',
    "win32": "pacman -S mingw-w64-ucrt-x86_64-pango, in the UCRT64 shell of MSYS2. If MSYS2 is "
    "not in C:\\msys64, set WEASYPRINT_DLL_DIRECTORIES to its ucrt64\\bin folder.",
}
_APT = "sudo apt-get install libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0 fonts-noto-core"
_SYMBOLS = re.compile("[\u231a-\u2b55\ufe0f\U0001f000-\U0001faff]")
# Users' text has its quotes escaped, so only a real attribute matches.
_PHOTO = re.compile(r'(?<=<img src=")data:image/jpeg;base64,[^"&]*(?=")')
_EAST_ASIAN = ("CJK", "HANGUL", "HIRAGANA", "KATAKANA", "IDEOGRAPHIC", "FULLWIDTH", "HALFWIDTH")


def missing_library() -> str | None:
    """Why no PDF can be written on this machine, with the line that mends it; else None."""
    try:
        # WeasyPrint prints its own advice when a library is missing, and stdout is for results.
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            import weasyprint  # noqa: F401
    except ImportError:
        return "WeasyPrint is not installed. Install it with: pip install weasyprint"
    except OSError:
        line = _INSTALL.get(sys.platform, _APT)
        return f"the system library Pango is missing. Install it with: {line}"
    return None


def code_point(character: str) -> str:
    return f"[U+{ord(character):04X}]"


def to_pdf(
    html: str, *, undrawable: set[str], record: tuple[bytes, datetime.datetime] | None = None
) -> bytes:
    """Lay out a page. With `record`, the file is PDF/A-3b and embeds it as audit.json.

    A character that no font has would break PDF/A, so it is spelt as its code point and added
    to `undrawable`. So are emoji, whose colour fonts PDF/A does not take.
    """
    html, photos = _with_short_addresses(html)
    undrawable.update(filter(_is_emoji, _SYMBOLS.findall(html)))
    while True:
        for character in undrawable:
            html = html.replace(character, code_point(character))
        with _missing_glyphs() as missing, _collector_paused():
            content = _write(html, photos, record)
        found = {c for c in missing if not c.isascii() and c in html}
        if not found:
            return content
        undrawable |= found


def fits_one_page(html: str) -> bool:
    with _missing_glyphs(), _collector_paused():
        return len(_laid_out(*_with_short_addresses(html)).pages) == 1


def font_warning(undrawable: set[str]) -> list[str]:
    if not undrawable:
        return []
    letters = sorted(c for c in undrawable if not _is_emoji(c))
    codes = ", ".join(map(code_point, (letters or sorted(undrawable))[:5]))
    if not letters:
        return [f"The PDFs spell emoji as code points, such as {codes}. The HTML is intact."]
    packages = {
        "fonts-noto-cjk" if unicodedata.name(c, "").startswith(_EAST_ASIAN) else "fonts-noto-core"
        for c in letters
    }
    return [
        f"No installed font has some characters, so the PDFs spell them as code points, such as "
        f"{codes}. The HTML is intact. Install the Noto fonts (sudo apt-get install "
        f"{' '.join(sorted(packages))}), then run `auditor report`."
    ]


def _is_emoji(character: str) -> bool:
    if not _SYMBOLS.match(character):
        return False
    return character >= "\ufe0f" or unicodedata.east_asian_width(character) == "W"


def _with_short_addresses(html: str) -> tuple[str, dict[str, str]]:
    """Parsing megabytes of base64 is slow, so each photo goes by a short address."""
    short: dict[str, str] = {}
    html = _PHOTO.sub(lambda match: short.setdefault(match[0], f"data:,photo{len(short)}"), html)
    return html, {address: photo for photo, address in short.items()}


def _write(
    html: str, photos: dict[str, str], record: tuple[bytes, datetime.datetime] | None
) -> bytes:
    import weasyprint

    options: dict[str, object] = {}
    if record:
        attachment = weasyprint.Attachment(
            file_obj=io.BytesIO(record[0]),
            name="audit.json",
            description="The audit's record, from which this report is rendered",
            created=record[1],
            modified=record[1],
            relationship="Source",
        )
        options = {"pdf_variant": "pdf/a-3b", "attachments": [attachment]}
    content: bytes = _laid_out(html, photos, **options).write_pdf(**options)
    return content


def _laid_out(html: str, photos: dict[str, str], **options: object) -> Any:
    import weasyprint
    from weasyprint.urls import FatalURLFetchingError, URLFetcher

    class Fetcher(URLFetcher):  # type: ignore[misc]
        def fetch(self, url: str, headers: Any = None) -> Any:
            return super().fetch(photos.get(url, url), headers)

    fetcher = Fetcher(allowed_protocols={"data"}, fail_on_errors=True)
    try:
        # A base address makes a relative link reach the fetcher, which refuses it aloud.
        page = weasyprint.HTML(string=html, url_fetcher=fetcher, base_url="file:///")
        return page.render(**options)
    except FatalURLFetchingError as error:
        raise InputError(
            f"A template refers to another file or address ({str(error)[:200]}). A report is one "
            "file: put the picture or font in the template as a data: URL."
        ) from error


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """A layout makes millions of objects and frees few. Looking for garbage adds a third."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@contextlib.contextmanager
def _missing_glyphs() -> Iterator[set[str]]:
    """Collect the characters that WeasyPrint could not draw, and keep its log off the console."""
    missing: set[str] = set()

    def listen(entry: logging.LogRecord) -> bool:
        if str(entry.msg).startswith(".notdef") and isinstance(entry.args, tuple):
            missing.add(str(entry.args[0]))
        return False

    logger = logging.getLogger("weasyprint")
    level = logger.level
    logger.setLevel(logging.WARNING)
    logger.addFilter(listen)
    try:
        yield missing
    finally:
        logger.removeFilter(listen)
        logger.setLevel(level)
