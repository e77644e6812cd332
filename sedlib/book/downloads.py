"""Each chapter as two notebooks for plain Jupyter: one for students, and one with the solutions.

In a solution, a cell tagged ``answer`` holds the functions that a coding exercise asks for. Students get
their signatures and docstrings.
"""

import ast
import re
import shutil
import textwrap
from collections.abc import Iterator, Sequence
from itertools import count, groupby
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from sedlib.book.prose import Prose, with_pictures
from sedlib.book.runner import KERNEL, read_chapter

# The fence, the directive's name, its argument, its options and its body.
_DIRECTIVE = re.compile(
    r"^(```+|:::+|~~~+)\{([\w:-]+)\} *(.*)\n((?::\w.*\n)*)((?:.*\n)*?)\1 *$", re.MULTILINE
)


def write_downloads(sources: Sequence[Path], prose: Prose, folder: Path) -> None:
    """Make the folders ``student`` and ``solved``, and zip each. Exercises are numbered as in the book."""
    numbers = count(1)
    for kind in ("student", "solved"):
        (folder / kind).mkdir(parents=True)
    for source in sources:
        chapter = read_chapter(source)
        with_pictures(chapter, source.parent)
        try:
            parts = list(_parts(chapter, source.stem, prose, numbers))
            student = _without_solutions(parts)
        except (ValueError, SyntaxError) as error:
            raise ValueError(f"{source} cannot be made safe for students: {error}") from None
        for kind, cells in {"student": student, "solved": [cell for _, cell in parts]}.items():
            notebook = new_notebook(cells=cells, metadata={"kernelspec": KERNEL})
            nbformat.write(notebook, folder / kind / f"{source.stem}.ipynb")
    for kind in ("student", "solved"):
        shutil.make_archive(str(folder / kind), "zip", folder, kind)


def _parts(
    chapter: NotebookNode, name: str, prose: Prose, numbers: Iterator[int]
) -> Iterator[tuple[bool, NotebookNode]]:
    """The cells, cut at each directive, and whether each belongs to a solution."""
    solving = False
    for cell in chapter.cells:
        if cell.cell_type != "markdown":  # later cells may need it, even if the page does not show it
            if _tagged(cell, "hide-input", "remove-input", "remove-cell"):
                cell.metadata["jupyter"] = {"source_hidden": True}
            yield solving, cell
        if cell.cell_type != "markdown" or _tagged(cell, "remove-cell"):
            continue
        text, *rest = _DIRECTIVE.split(prose.plain(cell.source, name))
        pieces = [(solving, text)]
        for start in range(0, len(rest), 6):
            fence, directive, title, options, body, after = rest[start : start + 6]
            directive = directive.lower()
            if directive.startswith("solution") and re.search(f"^ *{fence}", body, re.MULTILINE):
                raise ValueError(f"the solution to {title} needs a longer fence than the {fence} inside it")
            solving = {"solution-start": True, "solution-end": False}.get(directive, solving)
            if ":hidden:" not in options:
                number = None if ":nonumber:" in options else numbers
                pieces.append((solving or directive == "solution", _plain(directive, title, body, number)))
            pieces.append((solving, after))
        for hidden, group in groupby((piece for piece in pieces if piece[1].strip()), lambda piece: piece[0]):
            yield hidden, new_markdown_cell("\n\n".join(text.strip() for _, text in group))
    if solving:
        raise ValueError("a solution-start has no solution-end at the start of a line")


def _plain(directive: str, title: str, body: str, numbers: Iterator[int] | None) -> str:
    if directive in ("exercise", "exercise-start"):
        return f"### Exercise{f' {next(numbers)}' if numbers else ''}. {title}\n\n{body}"
    if directive in ("solution", "solution-start"):
        return f"**Solution.**\n\n{body}"
    if title:
        body = f"**{title}**\n\n{body}"
    return textwrap.indent(body, "> ", lambda _: True)


def _without_solutions(parts: Sequence[tuple[bool, NotebookNode]]) -> list[NotebookNode]:
    student = []
    for solving, group in groupby(parts, key=lambda part: part[0]):
        cells = [cell for _, cell in group]
        student += _blanks(cells) if solving else cells
    if any("{solution" in cell.source.lower() for cell in student if cell.cell_type == "markdown"):
        raise ValueError("a solution is indented, nested or unclosed")
    if any(_tagged(cell, "answer") for cell in student):
        raise ValueError("a cell tagged answer is not between solution-start and solution-end")
    return student


def _blanks(solution: Sequence[NotebookNode]) -> list[NotebookNode]:
    """What students get in place of a solution."""
    code = [cell for cell in solution if cell.cell_type == "code"]
    if answers := [cell for cell in code if _tagged(cell, "answer")]:
        return [new_code_cell(_stubs(cell.source)) for cell in answers]
    blanks = [new_markdown_cell("*Your answer:*")]
    if code:
        blanks.append(new_code_cell("# Your code"))
    return blanks


def _stubs(source: str) -> str:
    """The imports, and the functions and classes with nothing in them but their docstrings."""

    def outline(body: list[ast.stmt]) -> list[ast.stmt]:
        kept: list[ast.stmt] = [
            n for n in body if isinstance(n, ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef)
        ]
        for node in (node for node in kept if isinstance(node, ast.FunctionDef | ast.ClassDef)):
            inner = outline(node.body) if isinstance(node, ast.ClassDef) else []
            docstring = [] if ast.get_docstring(node) is None else node.body[:1]
            node.body = docstring + (inner or ast.parse("raise NotImplementedError").body)
        return kept

    return ast.unparse(ast.Module(outline(ast.parse(source).body), [])) or "# Your code"


def _tagged(cell: NotebookNode, *tags: str) -> bool:
    return not set(tags).isdisjoint(cell.metadata.get("tags", ()))
