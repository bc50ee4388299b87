#!/usr/bin/env bash
# Process 1 of a bare node. Starts in the cluster's directory, and takes NAME ADDRESS POD_RANGE.
source "$(dirname "$0")/../lib.sh"
name=$1 address=$2 pod_range=$3

start() { "$@" >"cluster/log/$name-$1" 2>&1 & }

hostname "$name"
ip link set lo up
wait_for 10 ip link set eth0 up
ip address add "$address/24" dev eth0
ip route add default via "$api_address"
sysctl -qw net.ipv4.ip_forward=1

# The node's own /var/lib may hide the checkout or the cache, so all it needs moves to /run/usher first.
mount -t tmpfs tmpfs /run
mkdir -p "$name"/var/{lib,log} /run/usher/{bin,cluster,cni,cni.d}
mount --bind . /run/usher/cluster
mount --bind "$unpacked/usr/lib/cni" /run/usher/cni
for program in "$repo"/.local/bin/{kubelet,kube-proxy} "$unpacked"/usr/{bin/{containerd,containerd-shim-runc-v2,ctr},sbin/runc}; do
  touch "/run/usher/bin/${program##*/}"
  mount --bind "$program" "/run/usher/bin/${program##*/}"
done
cd /run/usher
PATH=$PWD/bin:$PATH
mount --bind "cluster/$name/var/lib" /var/lib
mount --bind "cluster/$name/var/log" /var/log
mount --make-rshared /

# The kubelet would change these for the whole machine. Shown what it wants, it leaves them alone.
while read -r setting value; do
  decoy=$(mktemp -p /run/usher)
  echo "$value" >"$decoy"
  mount --bind "$decoy" "/proc/sys/$setting"
done <<END
kernel/keys/root_maxbytes 25000000
kernel/keys/root_maxkeys 1000000
kernel/panic 10
kernel/panic_on_oops 1
vm/overcommit_memory 1
vm/panic_on_oom 0
END

cat >cni.d/pods.conflist <<END
{
  "name": "pods",
  "cniVersion": "0.4.0",
  "plugins": [
    {"type": "ptp", "ipam": {"type": "host-local", "subnet": "$pod_range", "routes": [{"dst": "0.0.0.0/0"}]}}
  ]
}
END

cat >containerd.toml <<END
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"] # it writes to the machine's /opt

[plugins."io.containerd.grpc.v1.cri"]
disable_apparmor = true
restrict_oom_score_adj = true
sandbox_image = "localhost/pause:1"

[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "$PWD/cni"
conf_dir = "$PWD/cni.d"
END

cat >kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {x509: {clientCAFile: $PWD/cluster/pki/ca.crt}}
nodeLeaseDurationSeconds: $node_grace
resolvConf: ""
volumePluginDir: /var/lib/kubelet/volume-plugins
# The nodes share one kernel, and each kubelet would remove the Pod cgroups of the other.
cgroupsPerQOS: false
enforceNodeAllocatable: []
# The machine's memory and disk are not this node's to manage.
failSwapOn: false
oomScoreAdj: 0
evictionHard: {imagefs.available: 0%, nodefs.available: 0%}
imageGCHighThresholdPercent: 100
END

start containerd --config containerd.toml
wait_for 30 test -S /run/containerd/containerd.sock
for image in pause busybox git; do ctr --namespace k8s.io images import "cluster/$image.tar"; done
start kube-proxy --kubeconfig cluster/kubeconfig.inside --cluster-cidr 10.201.0.0/16 \
  --conntrack-max-per-core 0 --oom-score-adj 0
start kubelet --kubeconfig cluster/kubeconfig.inside --config kubelet.yaml --node-ip "$address"
echo $! >/run/kubelet.pid
wait
