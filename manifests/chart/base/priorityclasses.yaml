# Copied by hack/generate from manifests/priorityclasses.yaml. Do not edit.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: buffer-priority-low
value: -10
description: Buffer pods. The lowest priority for which Cluster Autoscaler adds nodes.
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: buffer-priority-low-nonpreempting
value: -10
preemptionPolicy: Never
description: Used in place of buffer-priority-low, so that no real pod is evicted.
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: buffer-priority-anchor
value: -9
preemptionPolicy: Never
description: Anchors. Above buffer pods, so that real pods spend those first.
