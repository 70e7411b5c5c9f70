"""How one operator process is set up."""

from dataclasses import dataclass

from bufferop.planning.policy import Policy
from bufferop.runtime.election import LeaseTiming


@dataclass(frozen=True)
class Election:
    namespace: str
    timing: LeaseTiming


@dataclass(frozen=True)
class Settings:
    host: str
    port: int
    policy: Policy
    election: Election | None
    dry_run: bool = False


class StartupError(Exception):
    """The operator cannot start. The message is one line, and says what to do."""
