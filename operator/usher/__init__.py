"""Usher: a queue for autonomous jobs on Kubernetes."""
