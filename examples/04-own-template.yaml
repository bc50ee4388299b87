# An item may bring a Pod template in place of one of the pool's profiles.
# What the run writes to /dev/termination-log becomes the item's status.result.
apiVersion: usher.dev/v1alpha1
kind: HarnessQueueItem
metadata: {name: count-words, namespace: default}
spec:
  seat: MK
  input: How many words are in this sentence?
  template:
    spec:
      containers:
        - name: count
          image: busybox:1
          command: [sh, -c, 'wc -w <"$USHER_INPUT_FILE" >/dev/termination-log']
          resources:
            limits: {memory: 64Mi}
