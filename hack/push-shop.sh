#!/usr/bin/env bash
# Pushes examples/shop, which has a failing test, to the cluster's Gitea. Prints its address for Pods.
#
#   push-shop.sh DIR
source "$(dirname "$0")/lib.sh"

(($# == 1)) || usage
addresses=$("$repo/hack/cluster.sh" gitea "$1")
read -r gitea_url gitea_host _ <<<"$addresses"
shop=usher-bot/shop.git token=$(<"$1/gitea/token")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

say "Pushing examples/shop, which has a failing test, to $gitea_url/${shop%.git}"
# The commit is the same each time, so a second demo undoes a merge and leaves earlier pull requests whole.
export GIT_CONFIG_GLOBAL=/dev/null GIT_{AUTHOR,COMMITTER}_{NAME=Shop,EMAIL=shop@example.com,DATE=2026-01-01T12:00Z}
cp -r "$repo/examples/shop" "$work/shop"
cd "$work/shop"
git init --quiet --initial-branch main
git add --all
git commit --quiet --message "Work out what an order costs"
# The push creates the repository. It is public, so that the browser needs no login.
no_proxy='*' git -c "http.extraHeader=Authorization: token $token" \
  push --quiet --force --push-option repo.private=false "$gitea_url/$shop" main 2>"$work/push" ||
  die "Gitea refused the sample: $(<"$work/push")"
echo "http://$gitea_host/$shop"
