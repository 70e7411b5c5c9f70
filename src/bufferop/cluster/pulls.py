"""Reading a pull pod's status.

The kubelet pulls a container's image and then builds its configuration. A pull pod is made to fail
at that second step, so the failure is the proof that the image is on the node.
"""

from msgspec import Struct, json

from bufferop.cluster import wire

CONTAINER_PREFIX = "pull-"
PULLED = "CreateContainerConfigError"

_UNDER_WAY = ("", "ContainerCreating", "PodInitializing")
_STARTED = {"reason": "Started", "message": "the node tried to start a container of the pull pod"}


class _Secret(Struct):
    name: str = ""


def secret_names(spec: wire.PodSpec) -> tuple[str, ...]:
    secrets = json.decode(spec.image_pull_secrets, type=list[_Secret] | None)
    return tuple(each.name for each in secrets or () if each.name)


def outcome(pod: wire.Pod) -> tuple[bool, str]:
    """Whether every image is pulled, and why not. Neither is said until each has been tried.

    Containers that admission added do not count.
    """
    states = {each.name: json.decode(each.state) or {} for each in pod.status.container_statuses}
    ours = [
        states.get(each.name, {})
        for each in pod.spec.containers
        if each.name.startswith(CONTAINER_PREFIX)
    ]
    waiting: list[dict[str, str]] = [
        state.get("waiting", _STARTED) if state else {} for state in ours
    ]
    if not waiting or any(each.get("reason", "") in _UNDER_WAY for each in waiting):
        return False, ""
    for each in waiting:
        if each["reason"] != PULLED:
            return False, ": ".join(filter(None, (each["reason"], each.get("message"))))
    return True, ""
