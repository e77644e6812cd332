"""The chapters' MyST as plain Markdown, for where there is no Sphinx: notebooks to download, and slides."""

import ast
import base64
import mimetypes
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote

from nbformat import NotebookNode
from pybtex.database import parse_file
from pybtex.richtext import Text

from sedlib.report.page import GLUE


def with_pictures(notebook: NotebookNode, folder: Path) -> None:
    """Put into a notebook the pictures that its Markdown takes from a folder, so that it can move."""

    def embedded(match: re.Match) -> str:
        path, kind = folder / unquote(match[2]), mimetypes.guess_type(match[2])[0] or ""
        if not (kind.startswith("image/") and path.is_file()):
            return match[0]
        return f"{match[1]}(data:{kind};base64,{base64.b64encode(path.read_bytes()).decode()})"

    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = re.sub(r"(!\[[^\]]*\])\(([^):]+)\)", embedded, cell.source)


class Prose:
    """Fills in what Sphinx would, from the `executed` chapters and the `bibliography`."""

    def __init__(self, executed: Mapping[str, NotebookNode], bibliography: Path) -> None:
        self.chapters, self.entries = set(executed), parse_file(bibliography).entries
        self.quotes = {
            (name, output.metadata.scrapbook.name): output.data[f"{GLUE}text/plain"]
            for name, notebook in executed.items()
            for cell in notebook.cells
            for output in cell.get("outputs", ())
            if f"{GLUE}text/plain" in output.get("data", ())
        }

    def plain(self, text: str, chapter: str, *, links: bool = True) -> str:
        """Some text of a chapter, with its numbers and citations written out.

        With `links`, one to a chapter leads to a notebook in the same folder. Any other link within the book
        leaves just its words. What cannot be found stays as it is, and Sphinx warns of it.
        """

        def quoted(match: re.Match) -> str:
            value = self.quotes.get((Path(match[1] or chapter).stem, match[2]))
            if value is None:
                return match[0]
            return ast.literal_eval(value) if value[0] in "'\"" else value

        def cited(match: re.Match) -> str:
            keys = [key.strip() for key in match[2].split(",")]
            if any(key not in self.entries for key in keys):
                return match[0]
            if match[1] == "t":
                return ", ".join("{} ({})".format(*self._source(key)) for key in keys)
            return "({})".format("; ".join("{}, {}".format(*self._source(key)) for key in keys))

        def linked(match: re.Match) -> str:
            target = re.split(r"[.#]", match[2])[0]
            return f"[{match[1]}]({target}.ipynb)" if links and target in self.chapters else match[1]

        text = re.sub(r"\{glue:text\}`(?:([^`]+)::)?([^`:]+)[^`]*`", quoted, text)
        text = re.sub(r"\{cite:([pt])\}`([^`]+)`", cited, text)
        return re.sub(r"(?<!!)\[([^\[\]$]+)\]\(((?:\.\./|#|\d\d_)[^)\s]*)\)", linked, text)

    def _source(self, key: str) -> tuple[str, str]:
        entry = self.entries[key]
        authors = entry.persons.get("author", ())
        names = [Text.from_latex(" ".join(p.prelast_names + p.last_names)).render_as("text") for p in authors]
        return f"{names[0]} et al." if len(names) > 2 else " and ".join(names), entry.fields.get("year", "")
