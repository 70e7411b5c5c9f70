"""How a placeholder pod is recognised. Running pods carry these names, so they never change."""

GROUP = "buffer.tke.cloud.tencent.com"
KIND = "BufferConfig"

PLACEHOLDER_LABEL = f"{GROUP}/placeholder"
"""It is "true" on every placeholder and pull pod."""
TYPE_LABEL = f"{GROUP}/placeholder-type"
"""It is `buffer-pod`, `node-anchor` or `pre-pull`. A pull pod has only this label and
`placeholder`."""
CONFIG_LABEL = f"{GROUP}/config"
"""The name of the config. A name of over 63 characters is shortened with a hash."""
POOL_LABEL = f"{GROUP}/pool"
"""On a spare anchor, the name of its entry in nodePools."""
DOMAIN_LABEL = f"{GROUP}/domain"
"""Under `per`, the placeholder's value of the topologyKey."""
SHAPE_LABEL = f"{GROUP}/shape"
"""The number of a learned shape, as in status.adaptive.shapes. Pods of shape 1 do not have it."""
ANCHOR_LABEL = f"{GROUP}/anchor"
"""On an anchor, `spare` or `hold`."""

BUFFER_POD = "buffer-pod"
NODE_ANCHOR = "node-anchor"
PRE_PULL = "pre-pull"
SPARE = "spare"
HOLD = "hold"

# An annotation, because during a roll it differs from pod to pod and no label may.
TEMPLATE_HASH_ANNOTATION = f"{GROUP}/template-hash"
# On a new placeholder, until it has been judged as admitted.
SCHEDULING_GATE = f"{GROUP}/admission"
# On a config that `bufferop reserve` made. It has the namespace/name, so that a copy is not one.
RESERVATION_ANNOTATION = f"{GROUP}/reservation"
# On an Event about a pod that waits.
WAIT_ANNOTATION = f"{GROUP}/wait"
SAFE_TO_EVICT_ANNOTATION = "cluster-autoscaler.kubernetes.io/safe-to-evict"
DO_NOT_DISRUPT_ANNOTATION = "karpenter.sh/do-not-disrupt"
DO_NOT_EVICT_ANNOTATION = "karpenter.sh/do-not-evict"
