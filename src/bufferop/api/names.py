"""Names that users' manifests and scripts rely on."""

import hashlib

from bufferop.cluster.well_known import GROUP

VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"
PLURAL = "bufferconfigs"

OPERATOR = "bufferop"
"""The name of the Deployment, the service account, the roles and the Lease."""
OPERATOR_NAMESPACE = "bufferop-system"
READER_ROLE = "bufferop-reader"
NAMESPACE_READER_ROLE = "bufferop-namespace-reader"

BUFFER_CLASS = "buffer-priority-low"
ANCHOR_CLASS = "buffer-priority-anchor"
NONPREEMPTING = "-nonpreempting"
"""Ends the name of a class that stands in for one that preempts. A class cannot be changed."""
PAUSE_IMAGE = "registry.k8s.io/pause:3.9"

PRIORITY_CUTOFF = -10
"""Cluster Autoscaler's default: pods below it cause no scale-up and hold no node."""

MAX_LABEL_LENGTH = 63


def shorten(name: str, limit: int = MAX_LABEL_LENGTH) -> str:
    """Fit a name into `limit` characters, keeping different names apart."""
    if len(name) <= limit:
        return name
    digest = hashlib.sha256(name.encode()).hexdigest()[:10]
    return f"{name[: limit - len(digest) - 1].rstrip('.-_')}-{digest}"
