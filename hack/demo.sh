#!/usr/bin/env bash
# Runs the examples on the local cluster in DIR, which it starts if need be, and shows the queue draining
# and a Loop at work. Then an agent opens a pull request, and another for a labelled issue. `usher list` sums it all up.
#
#   demo.sh DIR
source "$(dirname "$0")/lib.sh"

(($# == 1)) || usage
dir=$1
use_cluster "$dir"

count_except() { # PHASES; how many of the examples' items are in none of them
  kubectl get --filename "$repo/examples" --no-headers --output custom-columns=:.kind,:.status.phase |
    awk -v phases="$1" '$1 == "HarnessQueueItem" && $2 !~ phases {n++} END {print n + 0}'
}

has_reported() { # LOOP
  (($(kubectl get loop "$1" --output 'jsonpath={.status.reports.accepted}') + 0))
}

if ! "$repo/hack/cluster.sh" alive "$dir" 2>/dev/null; then
  "$repo/hack/cluster.sh" down "$dir"
  "$repo/hack/cluster.sh" up "$dir"
fi
addresses=$("$repo/hack/cluster.sh" gitea "$dir")
read -r gitea_url gitea_host _ <<<"$addresses"
# A quick pace, and a limit low enough that items have to wait for each other.
"$repo/hack/deploy.sh" "$dir" --set pool.launch.stagger=1s,pool.launch.burst.max=100,pool.limit=6 \
  --set "forges[0].host=$gitea_host,forges[0].type=Gitea,forges[0].apiUrl=http://$gitea_host/api/v1"

say "Applying examples/"
kubectl delete --ignore-not-found --filename "$repo/examples" >/dev/null
kubectl apply --filename "$repo/examples" >/dev/null

deadline=$((SECONDS + 300))
while :; do
  sleep 8
  left=$(count_except 'Succeeded|Failed|Cancelled')
  echo
  say "kubectl get hqi    ($left unfinished)"
  kubectl get hqi
  ((left > 0)) || break
  ((SECONDS < deadline)) || die "the queue did not drain in five minutes"
done
[[ $(count_except Succeeded) == 0 ]] || die "not every example succeeded"
say "kubectl get rr"
kubectl get rr

say "usher loop run triage"
queued=$(usher loop run triage)
usher wait "${queued%% *}" --timeout 2m
wait_for 30 has_reported triage || die "the example Loop's reports were not read"
say "usher loop list"
usher loop list
say "usher loop activity"
usher loop activity

pull_request=$("$repo/hack/demo-agent.sh" "$dir")
labelled=$(python "$repo/hack/demo_issue.py" "$gitea_url" usher-bot/shop "$dir/gitea/admin-token")
say "usher repo list"
usher repo list
say "usher list"
usher list

cat <<END

Every example succeeded, and the cluster is still up. To use it from this shell:

  export KUBECONFIG=$(printf %q "$(cd "$dir" && pwd)/kubeconfig") PATH=$(printf %q "$repo/.local/bin:$repo/.venv/bin"):"\$PATH"
  kubectl get usher
  usher list
  usher loop list

\`make down\` removes it.

The real mini-swe-agent mended a failing test and then an issue, but its model was a scripted stand-in that
played back hack/demo-model.yaml. To use a real model, give the profile your API key: see docs/agents.md.
Open these in a browser on this machine. They need no login:

  The first pull request:    $pull_request
  The issue and its comment: ${labelled% *}
  The issue's pull request:  ${labelled#* }

To see it all in the console, run the \`export\` above, and then:

  usher console
END
