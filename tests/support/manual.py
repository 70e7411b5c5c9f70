"""Reading the manual as its reader does."""

import re

import yaml

from tests.support.cluster import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```$", page.read_text())


def configs(page):
    """The YAML blocks that are a BufferConfig, or look like a part of one."""
    return [each for each in blocks(page, "yaml") if re.search(r"(?m)^(kind|spec):", each)]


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
