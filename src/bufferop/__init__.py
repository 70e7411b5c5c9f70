"""Warm spare capacity for Kubernetes. No Python module in this package is a public interface."""

__version__ = "0.2.0"
