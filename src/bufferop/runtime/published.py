"""Values that one writer sets and any reader follows, as with an informer's store."""

from collections.abc import Callable, Mapping
from typing import Generic, TypeVar

V = TypeVar("V")


class Published(Generic[V]):
    """The readers' side."""

    def __init__(self) -> None:
        self._values: dict[str, V] = {}
        self.by_uid: Mapping[str, V] = self._values
        self.handlers: list[Callable[[str], None]] = []
        """Each is told the UID whose value has changed."""


class Publisher(Published[V]):
    def put(self, uid: str, value: V | None) -> None:
        """None takes it away. A value must not be changed afterwards."""
        if self._values.get(uid) != value:
            if value is None:
                del self._values[uid]
            else:
                self._values[uid] = value
            for handler in self.handlers:
                handler(uid)
