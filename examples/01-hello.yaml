apiVersion: usher.dev/v1alpha1
kind: HarnessQueueItem
metadata: {name: hello, namespace: default}
spec: {seat: TC, input: Say hello.}
