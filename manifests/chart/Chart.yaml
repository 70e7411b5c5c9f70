apiVersion: v2
name: bufferop
description: A Kubernetes operator that keeps warm spare capacity, so pods start in seconds
# hack/generate takes both from src/bufferop/__init__.py.
version: 0.2.0
appVersion: 0.2.0
# The suffix admits clouds' versions, such as 1.30.4-eks-a737599.
kubeVersion: ">=1.24.0-0"
