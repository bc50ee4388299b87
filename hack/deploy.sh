#!/usr/bin/env bash
# Builds this checkout's image and installs or upgrades the chart on a cluster from cluster.sh.
#
#   deploy.sh DIR [HELM_FLAG...]
source "$(dirname "$0")/lib.sh"

(($# >= 1)) || usage
dir=$1
use_cluster "$dir"
release=(usher --namespace usher-system)

"$repo/hack/cluster.sh" alive "$dir"
image_id=$("$repo/hack/image.sh" usher "$dir/usher.tar")
"$repo/hack/cluster.sh" load "$dir" "$dir/usher.tar"
rm "$dir/usher.tar"

say "Installing the chart"
# The tag stays the same from build to build, so it is the annotation that replaces the Pods.
helm upgrade --install "${release[@]}" "$repo/charts/usher" --create-namespace --wait --timeout 2m \
  --set-string "podAnnotations.image-id=$image_id" "${@:2}" >/dev/null
