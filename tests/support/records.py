"""Builders for cluster records. Pods go through the real decoder."""

import itertools
from datetime import UTC, datetime, timedelta

import msgspec

from bufferop.api.config import read_config
from bufferop.cluster import decode, wire
from bufferop.cluster.node import Node
from bufferop.cluster.node_pool import node_pool as decode_node_pool
from bufferop.cluster.quantity import parse_resources
from tests.support import karpenter

EPOCH = datetime(2030, 1, 1, tzinfo=UTC)

_serial = itertools.count()


def at(seconds):
    return EPOCH + timedelta(seconds=seconds)


def from_wire(manifest, kind=wire.Pod):
    return msgspec.json.decode(msgspec.json.encode(manifest), type=kind)


def container(name="app", restart=None, **requests):
    sidecar = {"restartPolicy": restart} if restart else {}
    return {"name": name, "resources": {"requests": requests}, **sidecar}


def pod_manifest(owner="ReplicaSet", metadata=(), status=(), **spec):
    name = f"pod-{next(_serial)}"
    owners = [{"apiVersion": "apps/v1", "kind": owner, "uid": "owner", "controller": True}]
    identity = {"uid": name, "name": name, "namespace": "apps"}
    return {
        "metadata": identity | ({"ownerReferences": owners} if owner else {}) | dict(metadata),
        "spec": {"containers": [container(cpu="1")], **spec},
        "status": {"phase": "Running", **dict(status)},
    }


def workload(node="", owner="ReplicaSet", **requests):
    labels = {"labels": {"pod-template-hash": "x"}} if owner == "ReplicaSet" else {}
    containers = [container(**requests or {"cpu": "1"})]
    return decode.full_pod(
        from_wire(pod_manifest(owner, labels, nodeName=node, containers=containers))
    )


def placeholder(template, tied_to=None, **fields):
    name = f"placeholder-{next(_serial)}"
    manifest = template.render(name, tied_to and node(tied_to))
    manifest["metadata"]["uid"] = name
    priority = -9 if template.priority_class == "buffer-priority-anchor" else -10
    return msgspec.structs.replace(
        decode.full_pod(from_wire(manifest)), **{"created": EPOCH, "priority": priority} | fields
    )


def node(name, cpu=12, labels=(), **fields):
    allocatable = parse_resources({"cpu": cpu, "memory": f"{4 * cpu}Gi", "pods": 110})
    return Node(name, name, dict(labels), allocatable, **fields)


def config(spec, name="buffer"):
    return read_config("buffers", name, f"uid-{name}", 1, spec)


def decoded_node(name, cpu=16, labels=(), taints=(), created=0, ready=True, **spec):
    """Through the real decoder. `taints` are keys."""
    metadata = {"uid": name, "name": name, "labels": dict(labels)}
    manifest = {
        "metadata": metadata | {"creationTimestamp": at(created)},
        "spec": {"taints": [{"key": key, "effect": "NoSchedule"} for key in taints], **spec},
        "status": {
            "allocatable": {"cpu": str(cpu), "memory": f"{4 * cpu}Gi", "pods": "110"},
            "conditions": [{"type": "Ready", "status": str(ready)}],
        },
    }
    return decode.node(from_wire(manifest, wire.Node))


def node_pool(name="general", **settings):
    """Through the real decoder. `settings` are those of `karpenter.node_pool`."""
    manifest = karpenter.node_pool(name, **settings)
    manifest["metadata"]["uid"] = name
    return decode_node_pool(from_wire(manifest, wire.CustomObject))


def karpenter_node(name, cpu=16, pool="general", initialized=True, **options):
    labels = {
        "kubernetes.io/hostname": name,
        "karpenter.sh/nodepool": pool,
        "karpenter.sh/capacity-type": "on-demand",
        "karpenter.sh/registered": "true",
        "node.kubernetes.io/instance-type": f"cores-{cpu}",
    }
    labels |= {"karpenter.sh/initialized": "true"} if initialized else {}
    return decoded_node(name, cpu, labels, **options)
