"""The manual's configs are valid, its commands exist, and its links lead somewhere."""

import re
import shlex
import subprocess

import pytest
import typer.main

from bufferop.cli.main import app
from bufferop.diagnosis.verdict import REASONS
from tests.support import manual
from tests.support.cluster import ROOT
from tests.support.commands import offline

COMMANDS = typer.main.get_command(app).commands


def name_of(page):
    return str(page.relative_to(ROOT))


def prose_of(page):
    return re.sub(r"(?ms)^```.*?^```$", "", page.read_text())


def anchors_of(page):
    """As a Git host makes them. The strict build of the site checks those of MkDocs."""
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^-\w ]", "", each.lower()).replace(" ", "-") for each in headings}


def leads_somewhere(link, folder, own_page=None):
    path, _, anchor = link.partition("#")
    target = folder / path if path else own_page
    return target.is_file() and (not anchor or anchor in anchors_of(target))


@pytest.mark.parametrize("page", list(filter(manual.configs, manual.PAGES)), ids=name_of)
def test_every_config_is_valid_with_no_warning(page):
    for config in manual.configs(page):
        result = offline("validate", "--strict", "-f", "-", stdin=config)

        assert result.exit_code == 0, result.output


def test_every_command_has_the_flags_that_the_manual_gives_it():
    calls = [
        (name_of(page), *call)
        for page in manual.PAGES
        for call in re.findall(
            r"(?m)(?:^|[`$|] ?)bufferop ([a-z]+) (-[^`|&>#\n]*|\S+ -[^`|&>#\n]*)",
            page.read_text().replace("\\\n", ""),
        )
    ]

    assert len(calls) > 50
    for page, command, arguments in calls:
        known = {flag for each in COMMANDS[command].params for flag in each.opts}
        known |= {flag for each in COMMANDS[command].params for flag in each.secondary_opts}
        given = {word.partition("=")[0] for word in shlex.split(arguments) if re.match("-.", word)}
        assert given <= known, f"{page}: bufferop {command} {arguments}"


@pytest.mark.parametrize("page", manual.PAGES, ids=name_of)
def test_every_link_and_path_on_a_page_resolves(page):
    links = re.findall(r"\]\((?!https://)([^)]+)\)", prose_of(page))
    paths = re.findall(r"(?<![\w/])(?:hack|manifests|tests)/[-\w/.]*\w", page.read_text())

    assert [each for each in links if not leads_somewhere(each, page.parent, page)] == []
    assert [each for each in paths if not (ROOT / each).exists()] == []


def test_every_link_from_the_code_to_the_manual_resolves():
    search = ["git", "grep", "-hoE", r"\bdocs/[-a-z/]+\.(md|svg)(#[-a-z0-9]+)?", "--", ":!*.md"]
    links = subprocess.check_output(search, cwd=ROOT, text=True).split()

    assert len(links) > 10
    assert [each for each in links if not leads_somewhere(each, ROOT)] == []


def test_the_reference_describes_all_that_it_lists():
    pages = (ROOT / "docs/reference").glob("*.md")
    rows = [line for page in pages for line in page.read_text().splitlines()]

    assert [each for each in rows if each.endswith("|  |")] == []


def test_troubleshooting_has_every_reason_why_a_pod_waits():
    page = (ROOT / "docs/operate/troubleshooting.md").read_text()

    assert [each for each in REASONS if f"| `{each}` |" not in page] == []
