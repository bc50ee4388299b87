# Input that is long, or that several items share, can live in a ConfigMap in the item's namespace.
apiVersion: v1
kind: ConfigMap
metadata: {name: prompts, namespace: default}
data:
  accessibility: |
    Go through the shop with the keyboard alone.
    List every control that cannot be reached, page by page.
---
apiVersion: usher.dev/v1alpha1
kind: HarnessQueueItem
metadata: {name: keyboard-audit, namespace: default}
spec:
  seat: UX
  inputFrom:
    configMapKeyRef: {name: prompts, key: accessibility}
