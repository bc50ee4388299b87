# A Loop for work that runs elsewhere and ends with `usher loop ping laptop-sync`.
# It is Late after two days without a ping.
apiVersion: usher.dev/v1alpha1
kind: Loop
metadata: {name: laptop-sync, namespace: default}
spec:
  owner: TC
  expectEvery: 1d
