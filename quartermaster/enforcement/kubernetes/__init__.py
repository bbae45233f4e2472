"""Allotments as Kubernetes resource quotas."""
