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

from sedlib.book.prose import Prose
from sedlib.report.runner import KERNEL, read_chapter

# The fence, the directive's name, its argument and its body. Its options are passed over.
_DIRECTIVE = re.compile(r"^(```+|:::+)\{([\w:-]+)\} *(.*)\n(?::\w.*\n)*((?:.*\n)*?)\1 *$", re.MULTILINE)


def write_downloads(sources: Sequence[Path], prose: Prose, folder: Path) -> None:
    """Fill the folders ``student`` and ``solved``, and zip each. Exercises are numbered as in the book."""
    numbers = count(1)
    for kind in ("student", "solved"):
        shutil.rmtree(folder / kind, ignore_errors=True)
        (folder / kind).mkdir(parents=True)
    for source in sources:
        chapter = read_chapter(source)
        parts = list(_parts(chapter, source.stem, prose, numbers))
        student = []
        for solving, group in groupby(parts, key=lambda part: part[0]):
            cells = [cell for _, cell in group]
            student += _blanks(cells) if solving else cells
        if any("{solution" in cell.source for cell in student):
            raise ValueError(
                f"{source}: a solution is indented, nested or unclosed, and would reach students"
            )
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
        if cell.cell_type != "markdown":
            if {"hide-input", "remove-input", "remove-cell"} & set(cell.metadata.get("tags", ())):
                cell.metadata["jupyter"] = {"source_hidden": True}
            yield solving, cell
            continue
        text, *rest = _DIRECTIVE.split(prose.plain(cell.source, name))
        pieces = [(solving, text)]
        for start in range(0, len(rest), 5):
            _, directive, title, body, after = rest[start : start + 5]
            solving = {"solution-start": True, "solution-end": False}.get(directive, solving)
            if directive in ("exercise", "exercise-start"):
                body = f"### Exercise {next(numbers)}. {title}\n\n{body}"
            elif directive in ("solution", "solution-start"):
                body = f"**Solution.**\n\n{body}"
            else:
                body = textwrap.indent(f"**{title}**\n\n" * bool(title) + body, "> ", lambda _: True)
            pieces += [(solving or directive == "solution", body), (solving, after)]
        for hidden, group in groupby((piece for piece in pieces if piece[1].strip()), lambda piece: piece[0]):
            yield hidden, new_markdown_cell("\n\n".join(text.strip() for _, text in group))


def _blanks(solution: Sequence[NotebookNode]) -> list[NotebookNode]:
    """What students get in place of a solution."""
    code = [cell for cell in solution if cell.cell_type == "code"]
    if answers := [cell for cell in code if "answer" in cell.metadata.get("tags", ())]:
        return [new_code_cell(_stubs(cell.source)) for cell in answers]
    return [new_markdown_cell("*Your answer:*"), *[new_code_cell("# Your code")] * bool(code)]


def _stubs(source: str) -> str:
    lines, stubs = source.split("\n"), []
    for node in ast.parse(source).body:
        if isinstance(node, ast.FunctionDef):
            end = node.body[0].end_lineno if ast.get_docstring(node) else node.body[0].lineno - 1
            stubs.append("\n".join([*lines[node.lineno - 1 : end], "    raise NotImplementedError"]))
    return "\n\n\n".join(stubs)
