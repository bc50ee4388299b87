"""A rig that runs the real controller against a real API server. Only `workspace` imports from Usher.

control_plane  etcd, kube-apiserver and kube-controller-manager on loopback
controller     `usher controller` as a child process
console        `usher console` as a child process, and a real browser
morning        a team's cluster after a night's work, for the console to show
proxy          faults between those two
steward        `usher steward` as a child process, with the processes of its node
gitea, gate    a real Gitea, and a way in to it that a test can shut
github, gitlab stand-ins for those forges, which serve real git
openapi        checks GitHub's stand-in against GitHub's description of its API
workspace      Usher's containers in a run's Pod, as local processes
forks          starts a Python program without the time that its imports take
receivers      a webhook and a mail server, for notifications
mesh           a webhook that injects a proxy into Pods
kubelet        plays the node, since no container runs here
observer       records every launch, and checks it against the caps
api, build     requests, and the manifests to send
sandbox        one pool and its namespace, in the words that tests use
"""
