"""A lecture's slides, from an outline that names cells of the chapters. The outline explains its form."""

import re
from collections.abc import Mapping
from html import escape
from pathlib import Path

import yaml
from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin
from nbformat import NotebookNode
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from sedlib.book.prose import Prose
from sedlib.report.markup import image

_MATH = {False: r"\({}\)", True: r"\[{}\]"}  # MathJax's marks, within a line and on a line of its own
_MARKDOWN = MarkdownIt("commonmark").enable("table")
_MARKDOWN.use(dollarmath_plugin, renderer=lambda tex, how: _MATH[how["display_mode"]].format(escape(tex)))
_BLOCKS = {"equation": r"\$\$", "table": r"\|", "list": r"- |1\. "}  # how such a paragraph starts
_PAGE = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title><link rel="stylesheet" href="../_static/slides.css"><style>{colours}</style>
<script defer src="../_static/mathjax/tex-chtml.js"></script>
<script defer src="../_static/slides.js"></script>
</head><body><article>
{slides}
</article></body></html>
"""


def make_deck(outline: Path, executed: Mapping[str, NotebookNode], prose: Prose) -> tuple[str, list[str]]:
    """One page of HTML, and a sentence about each thing in the outline that had to be left out."""
    try:
        entries = yaml.safe_load(outline.read_bytes()) if outline.exists() else []
    except yaml.YAMLError as error:
        raise ValueError(f"{outline}: {' '.join(str(error).split())}") from None
    if not isinstance(entries := entries or [], list):
        raise ValueError(f"{outline} must be a list of slides")
    slides, problems = [], []
    for number, entry in enumerate(entries, 1):
        if not (isinstance(entry, dict) and "title" in entry and set(entry) <= {"title", "show", "say"}):
            raise ValueError(f"{outline}: slide {number} must have a title, and may have show and say")
        parts, say = [], "\n\n".join(_lines(entry.get("say")))
        for name in _lines(entry.get("show")):
            if (part := _part(name, executed, prose)) is None:
                problems.append(f"{outline}: slide {number} shows {name!r}, which no chapter has")
            parts.append(part or "")
        slides.append(
            f'<section id="slide-{number}"><h2>{escape(str(entry["title"]))}</h2>{"".join(parts)}'
            f'<div class="say">{_MARKDOWN.render(say)}</div>'
            f"<footer>{number}</footer></section>"
        )
    title = escape(str(entries[0]["title"])) if entries else "Slides"
    return _PAGE.format(
        title=title, colours=HtmlFormatter().get_style_defs(), slides="\n".join(slides)
    ), problems


def _lines(value: object) -> list[str]:
    return [] if value is None else [str(item) for item in (value if isinstance(value, list) else [value])]


def _output(output: NotebookNode) -> str:
    """As HTML, or empty if it shows nothing."""
    data = output.get("data", {"text/plain": output.get("text", "")})
    text = data.get("text/plain", "")
    if "text/html" in data:
        return data["text/html"]
    if "image/png" in data:
        return f"<figure>{image(data['image/png'], text)}</figure>"
    return text and f"<pre>{escape(text)}</pre>"


def _part(name: str, executed: Mapping[str, NotebookNode], prose: Prose) -> str | None:
    """The HTML of such as ``"03 six equation 2"``: a chapter, a cell's name, a kind, and which one."""
    if not (match := re.fullmatch(r"(\d\d) (\S+) (code|output|equation|table|list)(?: ([1-9]\d*))?", name)):
        return None
    prefix, wanted, kind, which = match.groups("1")
    found = []
    for chapter in (chapter for chapter in executed if chapter.startswith(prefix)):
        for cell in (cell for cell in executed[chapter].cells if cell.metadata.get("name") == wanted):
            if kind == "code":
                found.append(highlight(cell.source, PythonLexer(), HtmlFormatter()))
            elif kind == "output":
                found += filter(None, map(_output, cell.get("outputs", ())))
            else:
                blocks = prose.plain(cell.source, chapter, links=False).split("\n\n")
                found += [_MARKDOWN.render(block) for block in blocks if re.match(_BLOCKS[kind], block)]
    return found[int(which) - 1] if int(which) <= len(found) else None
