"""A cluster with real kubelets, for `hack/e2e`: the sandbox's control plane and two QEMU machines.

The kubelet and containerd change machine-wide settings, so they run only inside those machines.
"""
