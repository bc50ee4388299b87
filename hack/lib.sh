# Sourced by every script here.
set -euo pipefail

repo=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/usher
unpacked=$cache/debian # Debian packages that are used without being installed
kubernetes_version=1.34.3
export PATH=$repo/.local/bin:$repo/.venv/bin:$PATH

say() { echo "==> $*" >&2; }

die() {
  echo "error: $*" >&2
  exit 1
}

usage() { # prints the comment at the top of the running script
  sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0" >&2
  exit 2
}

use_cluster() { # DIR; kubectl and helm then leave ~/.kube alone
  export KUBECONFIG=$1/kubeconfig KUBECACHEDIR=$1/kubectl-cache
}

default_backend() {
  if docker info >/dev/null 2>&1; then echo kind; else echo bare; fi
}

wait_for() { # SECONDS COMMAND...
  local deadline=$((SECONDS + $1))
  until "${@:2}" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || return 1
    sleep 0.2
  done
}
