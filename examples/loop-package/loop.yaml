# usher loop package verify examples/loop-package
apiVersion: usher.dev/v1alpha1
kind: Loop
metadata:
  name: weekly-digest
  namespace: default
  annotations:
    usher.dev/files: checklist.md
spec:
  schedule: "0 9 * * mon"
  timeZone: Europe/Berlin
  item:
    seat: MK
    inputFrom:
      configMapKeyRef: {name: weekly-digest, key: prompt.md}
    deadline: 30m
    retries: 0
