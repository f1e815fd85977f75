"""Chromium for the tests of pages."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.needs import tool


@contextmanager
def chromium():
    """The headless shell draws no window around a page, which is over half of the work."""
    program = shutil.which("chromium-headless-shell") or tool("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])


_MISFITS = """() => {
  document.querySelectorAll("details").forEach((part) => { part.open = true; });
  const width = document.documentElement.clientWidth, found = new Set(), boxes = [];
  const name = (node) => `${node.closest("section, header")?.id} ${node.closest("table")?.className
    ?? node.className}: ${(node.alt ?? node.textContent).trim().slice(0, 30)}`;
  for (const node of document.querySelectorAll("html, body *")) {
    const scrolls = node.tagName === "HTML" || /auto|scroll/.test(getComputedStyle(node).overflowX);
    if (scrolls && node.scrollWidth > node.clientWidth + 1) found.add(`scrolls: ${name(node)}`);
  }
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  for (const range = new Range(); texts.nextNode(); ) {
    const node = texts.currentNode.parentElement;
    if (!texts.currentNode.data.trim() || node.closest(".unseen, .skip, svg")) continue;
    range.selectNode(texts.currentNode);
    for (const box of range.getClientRects()) boxes.push([box, node]);
  }
  for (const node of document.querySelectorAll("img:not(.map), svg")) {
    boxes.push([node.getBoundingClientRect(), node]);
  }
  boxes.sort(([a], [b]) => a.top - b.top).forEach(([a, node], at) => {
    if (a.right > width + 1) found.add(`sticks out: ${name(node)}`);
    // The boxes of two lines of text share a few pixels where the lines are set close.
    for (let next = at + 1; boxes[next]?.[0].top < a.bottom - 6; next++) {
      const [b, other] = boxes[next];
      if (node !== other && Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1) {
        found.add(`overlap: ${name(node)} | ${name(other)}`);
      }
    }
  });
  return [...found];
}"""


def misfits(page):
    """Whatever overlaps, sticks out or scrolls sideways on a phone, with every fold open."""
    page.set_viewport_size({"width": 390, "height": 800})
    return page.evaluate(_MISFITS)
