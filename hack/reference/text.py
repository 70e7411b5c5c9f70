"""Reading descriptions from the source, and writing them as Markdown."""

import ast
import inspect
import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

# Descriptions are plain text for terminals, so names are told from words by their form.
_CODE = re.compile(
    r"""`[^`]+`
    | (?<![\w-])(?:
        --?[A-Za-z][-a-z]*\b                          # --max-requests, -n
        | (?:~/|/)[\w./-]*\w                          # ~/.kube/config
        | [a-z][-\w]*(?:[./=][-\w/=,.]*\w)            # per.values, nvidia.com/gpu, cpu=4
        | [a-z]{2,}(?:[A-Z][a-z]*)+\b                 # scaleUpCooldown
        | [A-Za-z]+(?:_\w+)+                          # config_namespace
    )""",
    re.VERBOSE,
)


def prose(text: str) -> str:
    """Names become code, and the rest is escaped. Paragraphs are kept."""
    paragraphs = []
    for paragraph in text.split("\n\n"):
        line, end, parts = " ".join(paragraph.split()), 0, []
        for name in _CODE.finditer(line):
            parts += [_escaped(line[end : name.start()]), code(name[0].strip("`"))]
            end = name.end()
        paragraphs.append("".join(parts) + _escaped(line[end:]))
    return "\n\n".join(paragraphs)


def _escaped(text: str) -> str:
    return text.replace("*", r"\*").replace("<", "&lt;")


def code(text: object) -> str:
    return f"`{text}`"


def codes(names: Iterable[object]) -> str:
    return ", ".join(map(code, names))


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        cells = [each.replace("|", r"\|").replace("\n\n", "<br><br>") for each in cells]
        return f"| {' | '.join(cells)} |"

    return "\n".join([line(headings), "|---" * len(headings) + "|", *map(line, rows)])


def docstrings(owner: object) -> dict[str, str]:
    """The string under each assignment in a class or a module, by the name that is assigned."""
    tree = ast.parse(inspect.getsource(owner))
    body = tree.body[0].body if inspect.isclass(owner) else tree.body
    found = {}
    for statement, following in pairwise(body):
        match statement, following:
            case (
                ast.AnnAssign(target=ast.Name(name)) | ast.Assign(targets=[ast.Name(name)]),
                ast.Expr(ast.Constant(str(text))),
            ):
                found[name] = text
    return found
