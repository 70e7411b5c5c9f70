"""Who chooses the size of a placeholder's next node, for the findings that depend on it."""

from bufferop.cluster.node_size import is_karpenters, selects_a_size
from bufferop.cluster.scope import alternatives

__all__ = ["alternatives", "is_karpenters", "selects_a_size"]
