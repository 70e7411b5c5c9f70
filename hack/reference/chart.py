"""The chart's values. Each is described by the comment above it in values.yaml."""

from collections.abc import Iterator
from itertools import takewhile

import yaml

from hack.reference.text import code, prose, table


def blocks(values: str) -> Iterator[str]:
    rows = _rows(yaml.compose(values), values.splitlines(), "")
    yield table(("Value", "Default", "Meaning"), rows)


def _rows(mapping: yaml.Node, lines: list[str], within: str) -> Iterator[tuple[str, str, str]]:
    for key, value in mapping.value:
        above = (each.strip() for each in reversed(lines[: key.start_mark.line]))
        comment = [each[1:] for each in takewhile(lambda line: line.startswith("#"), above)]
        if not comment and isinstance(value, yaml.MappingNode) and value.value:
            yield from _rows(value, lines, f"{within}{key.value}.")
        else:
            loaded = yaml.safe_load(yaml.serialize(value))
            default = yaml.safe_dump([loaded], default_flow_style=True, sort_keys=False, width=999)
            meaning = prose(" ".join(reversed(comment)))
            yield code(within + key.value), code(default.strip()[1:-1]), meaning
