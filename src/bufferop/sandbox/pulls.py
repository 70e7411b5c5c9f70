"""What a kubelet makes of a pod's containers, as far as images go.

As in the kubelet's `startContainer`, each container's image is pulled unless it is on the node, its
configuration is built, and only then does it start. One that fails does not stop the next.
"""

import re
from collections import defaultdict

from bufferop.api.install import Manifest
from bufferop.cluster.images import full_name

_STARTED = ("PodScheduled", "Initialized", "ContainersReady", "Ready")


class Images:
    def __init__(self) -> None:
        self.missing: set[str] = set()
        """The registry has no such image."""
        self.on_node: dict[str, set[str]] = defaultdict(set)
        self.started: set[str] = set()
        """Those whose code has run."""

    def clear(self) -> None:
        for each in (self.missing, self.on_node, self.started):
            each.clear()

    def listed(self, node: str) -> Manifest:
        """The part of a node's status that names its images."""
        images = sorted(self.on_node.get(node, ()))
        return {"images": [{"names": [full_name(each)]} for each in images]}

    def sync(self, spec: Manifest) -> Manifest:
        """Start what can start of a bound pod, and return its status."""
        statuses = []
        for container in spec["containers"]:
            state = self._start(container, spec["nodeName"])
            named = {"name": container["name"], "image": container["image"]}
            statuses.append(named | {"state": state, "ready": "running" in state})
        if all(each["ready"] for each in statuses):
            conditions = [{"type": each, "status": "True"} for each in _STARTED]
            return {"phase": "Running", "conditions": conditions, "containerStatuses": statuses}
        return {"phase": "Pending", "containerStatuses": statuses}

    def _start(self, container: Manifest, node: str) -> Manifest:
        image = container["image"]
        if image not in self.on_node[node] or container.get("imagePullPolicy") == "Always":
            if image in self.missing:
                return _waiting("ErrImagePull", f"{image}: not found")
            self.on_node[node].add(image)
        defined = {each["name"] for each in container.get("env", ())}
        for mount in container.get("volumeMounts", ()):
            if unset := set(re.findall(r"\$\((.*?)\)", mount.get("subPathExpr", ""))) - defined:
                names = ", ".join(sorted(unset))
                return _waiting("CreateContainerConfigError", f"missing value for {names}")
        self.started.add(image)
        return {"running": {}}


def _waiting(reason: str, message: str) -> Manifest:
    return {"waiting": {"reason": reason, "message": message}}
