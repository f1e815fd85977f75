"""An explanation that many labels, attributes or findings share is given once in a section."""

import re

from markupsafe import Markup

_MARKED = re.compile(r"<(p|span) data-once\b[^>]*>.*?</\1>", re.S)


def explained_once(html: str) -> Markup:
    """Keep the first of each paragraph or span that a template marks with `data-once`.

    Take a rendered section, in which users' text is already escaped.
    """
    seen = set[str]()

    def first(marked: re.Match[str]) -> str:
        is_new = marked[0] not in seen
        seen.add(marked[0])
        return marked[0] * is_new

    return Markup(_MARKED.sub(first, html))
