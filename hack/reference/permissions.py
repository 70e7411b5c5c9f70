"""What the operator's roles allow, and why."""

from collections.abc import Iterator

from bufferop.api import install
from hack.reference.text import code, prose, table

_SECTIONS = {
    "Reading": install.READ_PERMISSIONS,
    "Writing": install.WRITE_PERMISSIONS,
    "Optional": install.OPTIONAL_PERMISSIONS,
    "In its own namespace": install.LEASE_PERMISSIONS,
}


def blocks() -> Iterator[str]:
    for title, permissions in _SECTIONS.items():
        rows = [(_resource(each), ", ".join(each.verbs), prose(each.use)) for each in permissions]
        yield from (f"## {title}", table(("Resource", "Verbs", "Needed for"), rows))


def _resource(permission: install.Permission) -> str:
    named = f" named {code(permission.name)}" if permission.name else ""
    return code(permission.resource) + named
