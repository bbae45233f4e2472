"""The manual's pages as Markdown: their code blocks, links and headings."""

import re
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def name_of(page):
    return str(page.relative_to(ROOT))


def text_of(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def _tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def _inline(page):
    return [child for token in _tokens(page) for child in token.children or ()]


def blocks(page):
    """The language and the text of each."""
    return [(t.info, t.content) for t in _tokens(page) if t.type in ("fence", "code_block")]


def lines_of(block):
    """With continued lines joined."""
    return [line.strip() for line in block.replace("\\\n", "").splitlines() if line.strip()]


def spans(page):
    return [token.content for token in _inline(page) if token.type == "code_inline"]


def relative_links(page):
    targets = [token.attrs.get("href") or token.attrs.get("src") for token in _inline(page)]
    return [target for target in targets if target and "://" not in target]


def anchors(page):
    """As GitHub makes them."""
    tokens = _tokens(page)
    headings = [tokens[n + 1].content for n, t in enumerate(tokens) if t.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}
