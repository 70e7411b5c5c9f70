"""Hooks for MkDocs. The site has the README and the changelog too, which lie outside docs/."""

from pathlib import Path

from mkdocs.structure.files import File

_ROOT = Path(__file__).parent.parent
_OUTSIDE = ("README.md", "CHANGELOG.md")


def on_files(files, config):
    for name in _OUTSIDE:
        text = (_ROOT / name).read_text().replace("](docs/", "](")
        files.append(File.generated(config, name, content=text))
    return files


def on_page_markdown(markdown, **_):
    for name in _OUTSIDE:
        markdown = markdown.replace(f"](../../{name}", f"](../{name}")
    return markdown
