# A key keeps the same work from being queued twice, say by a webhook that is delivered again.
# While this item is unfinished, another with its key ends as a Duplicate without running.
apiVersion: usher.dev/v1alpha1
kind: HarnessQueueItem
metadata: {name: answer-ticket, namespace: default}
spec:
  seat: OP
  input: Answer the ticket about slow exports.
  key: ticket-1207
