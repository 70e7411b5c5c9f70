"""A number of buffer pods that the user chose."""

from dataclasses import dataclass

from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.rules.size import Size


@dataclass(frozen=True)
class Fixed:
    number: int
    follows_load = follows_scope = False

    def size(self, snapshot: Snapshot) -> Size:
        return Size(self.number, f"Fixed at {self.number}.")
