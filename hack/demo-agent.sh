#!/usr/bin/env bash
# The demo's second part: mini-swe-agent mends examples/shop on the cluster's Gitea. Prints the pull request's address.
#
#   demo-agent.sh DIR
source "$(dirname "$0")/lib.sh"

(($# == 1)) || usage
dir=$1
use_cluster "$dir"
item=mend-shop key=the-stand-in-takes-only-this-key
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

add_profile() {
  local image model_url agent=agents.mini-swe-agent
  image=$("$repo/hack/agent-image.sh" mini-swe-agent "$work/agent.tar")
  "$repo/hack/cluster.sh" load "$dir" "$work/agent.tar"
  say "Starting a scripted stand-in for the model, and adding the profile mini-swe-agent"
  model_url=$("$repo/hack/model-pod.sh" "$dir" default "$key" "$repo/hack/demo-model.yaml")
  kubectl create secret generic stand-in --from-literal "apiKey=$key" >/dev/null
  helm upgrade usher "$repo/charts/usher" --namespace usher-system --reuse-values --wait --timeout 2m \
    --set "$agent.image=$image,$agent.secret=stand-in,$agent.env.OPENAI_API_BASE=$model_url/v1" >/dev/null
}

among_pods() { # COMMAND...; `usher repo add` tries the address, which is the one for Pods
  say "$@"
  if [[ $(<"$dir/backend") == kind ]]; then
    set -- "$@" --no-check # Docker on a Mac keeps kind's network in a virtual machine, and no node has `usher`
  else
    set -- "$repo/hack/cluster.sh" run "$dir" "$@"
  fi
  no_proxy='*' "$@"
}

show() { # COMMAND...
  local word shown=()
  for word; do
    if [[ $word == *' '* ]]; then shown+=("\"$word\""); else shown+=("$word"); fi
  done
  say "${shown[@]}"
  "$@"
}

{
  kubectl delete --ignore-not-found "hqi/$item" repositories.usher.dev/shop secret/{shop,stand-in} >/dev/null
  shop_url=$("$repo/hack/push-shop.sh" "$dir")
  add_profile
  among_pods usher repo add shop "$shop_url" --token-file "$dir/gitea/token" \
    --label agent --seat TC --profile mini-swe-agent --poll-every 3s
  show usher submit TC "Mend the failing test." --name "$item" --repo shop --profile mini-swe-agent --follow
} >&2
kubectl get hqi "$item" --output 'jsonpath={.status.pullRequest.url}' | grep . ||
  die "$item opened no pull request. \`usher why $item\` says what happened"
