"""A rig that runs the real controller against a real API server, and imports nothing from Usher.

control_plane  etcd, kube-apiserver and kube-controller-manager on loopback
controller     `usher controller` as a child process
proxy          faults between those two
steward        `usher steward` as a child process, with the processes of its node
github         a stand-in for the pull requests of GitHub
kubelet        plays the node, since no container runs here
observer       records every launch, and checks it against the caps
api, build     requests, and the manifests to send
sandbox        one pool and its namespace, in the words that tests use
"""
