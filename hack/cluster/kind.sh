# The backend for machines where Docker runs.
name=usher-$(cksum <<<"$dir" | cut -d' ' -f1)

create() {
  kind create cluster --name "$name" --image "kindest/node:v$kubernetes_version" --config - <<END
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
nodes: [{role: control-plane}, {role: worker}, {role: worker}]
kubeadmConfigPatches:
  - |
    kind: ClusterConfiguration
    controllerManager: {extraArgs: {node-monitor-grace-period: ${node_grace}s}}
  - |
    kind: KubeletConfiguration
    nodeLeaseDurationSeconds: $node_grace
END
}

destroy() { kind delete cluster --name "$name"; }
load() { kind load image-archive --name "$name" "$1"; }
on() { docker exec --interactive "$@"; }
run() { on "$name-control-plane" "$@"; }
stop-kubelet() { on "$1" systemctl stop kubelet; }
resume-kubelet() { on "$1" systemctl start kubelet; }
