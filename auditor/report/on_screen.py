"""What the HTML report adds to the printed one: pictures that enlarge, and tables that fit a phone.

The report runs no script: its own policy, the review server and notebooks all forbid one. So each
picture sits in a popover, which the browser opens, and closes on Escape, by itself. enlarge.css
shows a closed popover in place, so that the file holds the picture only once.
"""

import itertools
import re

from markupsafe import Markup, escape

_PICTURE = re.compile(r'<img\s[^<>]*?\balt="([^"<>]+)"[^<>]*>')
_WIDE_TABLE = re.compile(r'<table class="(?:diagnostic|brief|boxes|in-use)">.*?</table>', re.S)


def on_screen(html: str) -> Markup:
    """Take the rendered body, in which users' text is already escaped."""
    return Markup(_enlargeable(_WIDE_TABLE.sub(_labelled, html)))


def _labelled(table: re.Match[str]) -> str:
    """Give each cell its column's title, so that a phone can show a row as a card."""
    head, end, body = table[0].partition("</thead>")
    titles = re.findall(r"<th\b[^>]*>(.*?)</th>", head.replace("<br>", " "), re.S)[1:]
    rows = [re.split(r"<td\b", row) for row in body.split("</tr>")]
    if not end or any(len(row) not in (1, len(titles) + 1) for row in rows):
        return table[0]
    starts = ["", *(f'<td data-column="{escape(Markup(title).striptags())}"' for title in titles)]
    body = "</tr>".join("".join(map(str.__add__, starts, row)) for row in rows)
    return head + end + body


def _enlargeable(html: str) -> str:
    """A picture's `alt` text becomes its caption."""
    numbers = itertools.count(1)

    def wrap(match: re.Match[str]) -> str:
        name, caption = f"picture-{next(numbers)}", match[1]
        button = f'input type="button" popovertarget="{name}"'
        return (
            f'<span class="enlarge"><{button} aria-label="Enlarge the picture">'
            f'<span popover id="{name}" data-caption="{caption}">'
            f'<{button} popovertargetaction="hide" value="Close">{match[0]}</span></span>'
        )

    return _PICTURE.sub(wrap, html)
