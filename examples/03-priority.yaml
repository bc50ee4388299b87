# Within a seat, a higher priority goes first. It never stops a run that has started.
apiVersion: usher.dev/v1alpha1
kind: HarnessQueueItem
metadata: {name: hotfix, namespace: default}
spec:
  seat: TC
  input: Checkout is down. Find out why.
  priority: 100
  skipStagger: true  # it still waits for a free slot
---
apiVersion: usher.dev/v1alpha1
kind: HarnessQueueItem
metadata: {name: tidy-comments, namespace: default}
spec:
  seat: TC
  input: Tidy the comments when there is nothing better to do.
  priority: -10
