#!/usr/bin/env bash
# Fetches the programs that the tests and the demo run into the cache, and links them into .local/bin.
#
#   tools.sh control-plane    kubectl, helm, helm3, etcd, the Kubernetes servers, prometheus, promtool,
#                             gitea, git-lfs, minio and actionlint
#   tools.sh nodes            what it takes to build an image and run Pods. With Docker: kubectl, helm and kind
#   tools.sh browser          Chromium, unless one is on the PATH, and axe-core, for the console
#   tools.sh servers VERSION  another version of the Kubernetes servers; prints their folder, and links nothing
source "$(dirname "$0")/lib.sh"

link() {
  local program
  for program; do [[ -x $program ]] || die "$program was not among what was fetched"; done
  mkdir -p "$repo/.local/bin"
  ln -sf "$@" "$repo/.local/bin/"
}

from_conda() { # SPEC PROGRAM...
  local prefix=$cache/conda/${1/=/-} program
  if [[ ! -e $prefix/.complete ]]; then
    say "Fetching $1"
    uv run --quiet --python "$repo/.venv/bin/python" "$repo/hack/conda.py" "$prefix" "$1" >&2 || return
    touch "$prefix/.complete"
  fi
  for program in "${@:2}"; do link "$prefix/bin/$program"; done
}

client() { # SPEC PROGRAM; conda-forge does not build every version for every kind of machine
  from_conda "$@" && return
  command -v "$2" >/dev/null || die "$1 could not be fetched for $(uname -sm). Put $2 on your PATH, and try again"
  say "Using $(command -v "$2")"
}

# Installing these would start services, or displace the machine's own container runtime.
unpack_debian() { # PACKAGE...
  local package missing=() work
  for package; do [[ -e $unpacked/.complete-$package ]] || missing+=("$package"); done
  ((${#missing[@]})) || return 0
  say "Fetching ${missing[*]}"
  work=$(mktemp -d)
  mkdir -p "$work/lists/partial" "$unpacked"
  # With package lists of its own, apt needs no root.
  local apt=(apt-get -qq -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" update || say "Some of apt's sources did not answer; trying the others"
  (cd "$work" && "${apt[@]}" download "${missing[@]}")
  for package in "${missing[@]}"; do
    dpkg-deb --extract "$work/${package}_"*.deb "$unpacked"
    touch "$unpacked/.complete-$package"
  done
  rm -rf "$work"
}

install_debian() { # PACKAGE...
  local package missing=()
  for package; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  say "Installing ${missing[*]}"
  apt-get -qq update || say "Some of apt's sources did not answer; trying the others"
  DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "${missing[@]}" >/dev/null
}

has_apt() { command -v apt-get >/dev/null; }

clients() {
  client "kubernetes-client=$kubernetes_version" kubectl
  client kubernetes-helm=4.2.0 helm
}

control_plane() {
  [[ $(uname -s) == Linux ]] || die "the tests run Kubernetes' servers, which need Linux. \`make demo\` does not"
  clients
  from_conda "kubernetes-server=$kubernetes_version" kube-apiserver kube-controller-manager kube-scheduler
  from_conda kubernetes-helm=3.19.0
  ln -sf "$cache/conda/kubernetes-helm-3.19.0/bin/helm" "$repo/.local/bin/helm3"
  from_conda "gitea=$gitea_version" gitea
  from_conda git-lfs=3.7.1 git-lfs
  from_conda minio-server=2025.01.20.14.49.07 minio
  from_conda actionlint=1.7.12 actionlint
  command -v ssh-keygen >/dev/null || from_conda openssh=10.5p1 ssh ssh-keygen
  if has_apt; then
    unpack_debian etcd-server prometheus
    # A package of its own in Debian 13 and Ubuntu 24.04.
    [[ -e $unpacked/usr/bin/promtool ]] || unpack_debian promtool
    link "$unpacked"/usr/bin/{etcd,prometheus,promtool}
  else
    from_conda etcd=3.4.16 etcd
    from_conda prometheus=2.34.0 prometheus promtool
  fi
}

browser() {
  if ! command -v chromium >/dev/null && ! command -v google-chrome >/dev/null; then
    has_apt && ((EUID == 0)) || die "the console's tests need chromium or google-chrome on your PATH"
    install_debian chromium fonts-inter
  fi
  local sha512=1477dafa598d8d065f273d6af302aa203c02e83131707b7fa648cd41bd3d6b734f8c22a0dab86ee6a6f64b8afbe804b214d36db85a2826965edfb3a0b9d546b5
  "$repo/hack/npm-file.sh" axe-core@4.14.1 "$sha512" axe.min.js axe.js
}

case ${1:-} in
browser) browser ;;
control-plane) control_plane ;;
servers)
  from_conda "kubernetes-server=${2:?}"
  echo "$cache/conda/kubernetes-server-$2/bin"
  ;;
nodes)
  if [[ $(default_backend) == kind ]]; then
    clients
    client kubernetes-kind=0.31.0 kind
  else
    has_apt && ((EUID == 0)) || die "start Docker, or run as root on Debian: a cluster needs one or the other"
    control_plane
    from_conda "kubernetes-node=$kubernetes_version" kubelet kube-proxy
    unpack_debian busybox-static containerd containernetworking-plugins git runc
    install_debian buildah debian-archive-keyring iproute2 iptables mmdebstrap openssl procps
  fi
  ;;
*) usage ;;
esac
