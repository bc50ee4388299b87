apiVersion: v2
name: usher
description: Queues autonomous jobs and starts them in turn, under per-seat caps
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.32.0-0"
