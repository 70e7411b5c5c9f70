"""How much of a cluster a command's credentials let it see."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Visibility:
    hidden: Mapping[str, Collection[str]] = field(default_factory=dict)
    """Each resource that may not be listed across the cluster, with the namespaces that were read
    instead."""
    required: Collection[str] = ()
    """Those of them that the operator cannot do without."""

    @property
    def is_whole(self) -> bool:
        return not self.required

    def lacks(self, *resources: str, namespace: str | None = None) -> list[str]:
        """The missing rights to these, in that namespace or else across the cluster."""
        where = f"in namespace {namespace}" if namespace else "across the cluster"
        missing = [
            each for each in resources if each in self.hidden and namespace not in self.hidden[each]
        ]
        return [f"list {', '.join(missing)} {where}"] if missing else []
