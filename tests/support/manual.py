"""Reading the manual as its reader does."""

import re

import yaml

from bufferop.api.names import API_VERSION
from tests.support.cluster import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
_HEAD = f"apiVersion: {API_VERSION}\nkind: BufferConfig\nmetadata: {{name: example}}\n"


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```$", page.read_text())


def configs(page):
    """Each BufferConfig. One of which only the spec is shown gets the rest."""
    shown = [each for each in blocks(page, "yaml") if re.search(r"(?m)^(kind|spec):", each)]
    return [_HEAD + each if each.startswith("spec:") else each for each in shown]


def files(page):
    """The blocks that the reader is to save, by the name in their first line."""
    named = (re.match(r"# (\S+\.yaml)\n", each) for each in blocks(page, "yaml"))
    return {each[1]: each.string for each in named if each}


def first_spec(page):
    return yaml.safe_load(configs(page)[0])["spec"]


def steps(page):
    """Each command that is shown with its output, and that output."""
    shown = "".join(blocks(page, "console"))
    return re.findall(r"(?m)^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", shown)
