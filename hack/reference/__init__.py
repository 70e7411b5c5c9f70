"""The manual's reference pages, made from the descriptions in the source.

A page keeps the introduction that stands above its marker. Everything below is generated.
"""

from pathlib import Path

from hack.reference import chart, commands, conditions, fields, json_output, metrics, permissions

MARKER = "<!-- hack/generate writes the rest of this page from the source. -->"


def reference_pages(root: Path) -> dict[Path, str]:
    pages = {
        "fields.md": fields.spec(),
        "status.md": fields.status(),
        "labels.md": fields.labels(),
        "commands.md": commands.blocks(),
        "conditions.md": conditions.blocks(),
        "metrics.md": metrics.blocks(),
        "chart.md": chart.blocks((root / "manifests/chart/values.yaml").read_text()),
        "json.md": json_output.blocks(),
        "permissions.md": permissions.blocks(),
    }
    files = {}
    for name, blocks in pages.items():
        path = root / "docs/reference" / name
        introduction = path.read_text().partition(MARKER)[0].rstrip()
        files[path] = "\n\n".join([introduction, MARKER, *filter(None, blocks)]) + "\n"
    return files
