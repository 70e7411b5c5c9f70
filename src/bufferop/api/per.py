"""`per`: a group of placeholders for each zone, or for each value of another node label."""

from pydantic import Field, field_validator

from bufferop.api.fields import LabelKey, LabelValue, Model, cel_rule, refuse_duplicates
from bufferop.cluster.node import HOSTNAME_LABEL

MAX_DOMAINS = 20

_NOT_BY_HOST = (
    "a group for each node would keep every node for ever; use a spread constraint or"
    " nodeBuffer.hold"
)


class Per(Model):
    model_config = cel_rule(f"self.topologyKey != '{HOSTNAME_LABEL}'", _NOT_BY_HOST)

    topology_key: LabelKey
    """The node label whose values are the domains, such as topology.kubernetes.io/zone. The
    hostname is refused. While no node in scope has the label there is one group, so that a pool
    with no nodes gets its first."""
    values: list[LabelValue] | None = Field(None, min_length=1, max_length=MAX_DOMAINS)
    """The domains. State them for a zone that has no node yet. By default they are those of the
    nodes in scope, and one that loses its nodes is remembered for a day or until the selector is
    edited. A config may have 200 groups, towards which a `per` without `values` counts as 20."""

    @field_validator("topology_key")
    @classmethod
    def _is_wider_than_a_node(cls, key: str) -> str:
        if key == HOSTNAME_LABEL:
            raise ValueError(_NOT_BY_HOST)
        return key

    @field_validator("values")
    @classmethod
    def _values_differ(cls, values: list[str] | None) -> list[str] | None:
        refuse_duplicates("domains", values or [])
        return values


def most_groups(per: Per | None) -> int:
    return 1 if per is None else len(per.values or ()) or MAX_DOMAINS
