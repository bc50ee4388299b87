#!/usr/bin/env bash
# Makes the practice ground of docs/tutorial.md in DIR, in place of an earlier one: a cluster that has the images
# but not yet Usher, a Gitea with examples/shop, and the scripted stand-in for a model. DIR/env leads a shell to them.
#
#   practice.sh DIR
source "$(dirname "$0")/lib.sh"

(($# == 1)) || usage
"$repo/hack/cluster.sh" down "$1"
"$repo/hack/cluster.sh" up "$1"
dir=$(cd "$1" && pwd)
use_cluster "$dir"
key=the-stand-in-takes-only-this-key

load_agent() {
  "$repo/hack/agent-image.sh" mini-swe-agent "$dir/agent.tar" >"$dir/agent-image"
  "$repo/hack/cluster.sh" load "$dir" "$dir/agent.tar"
  rm "$dir/agent.tar"
}

# The agent's image takes longest, so the rest is done meanwhile.
load_agent &
agent=$!
trap wait EXIT

addresses=$("$repo/hack/cluster.sh" gitea "$dir")
read -r gitea_url gitea_host _ <<<"$addresses"
shop_url=$("$repo/hack/push-shop.sh" "$dir")

"$repo/hack/image.sh" usher "$dir/usher.tar" >/dev/null
"$repo/hack/cluster.sh" load "$dir" "$dir/usher.tar"
rm "$dir/usher.tar"

say "Starting a scripted stand-in for the model"
kubectl create namespace stand-in >/dev/null
wait_for 120 kubectl get serviceaccount default --namespace stand-in || die "the namespace stand-in takes no Pods"
model_url=$("$repo/hack/model-pod.sh" "$dir" stand-in "$key" "$repo/hack/demo-model.yaml")
wait "$agent"

echo "$key" >"$dir/key.txt"
cp "$dir/gitea/token" "$dir/token.txt"
cat >"$dir/values.yaml" <<END
forges:
  - {host: "$gitea_host", type: Gitea, apiUrl: "http://$gitea_host/api/v1"}
agents:
  mini-swe-agent:
    env: {OPENAI_API_BASE: "$model_url/v1"}  # the scripted stand-in
END
{
  printf 'export %s=%q\n' KUBECONFIG "$KUBECONFIG" KUBECACHEDIR "$KUBECACHEDIR" \
    SETUP "$dir" REPO_URL "$shop_url" AGENT_IMAGE "$(<"$dir/agent-image")" GITEA_URL "$gitea_url"
  printf 'export PATH=%q:"$PATH"\n' "$repo/.local/bin:$repo/.venv/bin"
} >"$dir/env"

cat <<END

The practice ground is ready. Its model is a scripted stand-in, and its repository is $gitea_url/usher-bot/shop
To use it from this shell, as docs/tutorial.md does:

  source $(printf %q "$1/env")

\`make down\` removes it.
END
