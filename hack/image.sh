#!/usr/bin/env bash
# Builds images with Docker where it runs, and otherwise with buildah, which then pulls nothing.
#
#   image.sh usher [ARCHIVE]    build Usher's image and print its id; also save it, if ARCHIVE is given
#   image.sh release TAG DIR ARCHIVE
#                               the same for another version, whose files are in DIR, as usher:TAG
#   image.sh base               print the name of the image that builds start from; make it, for buildah
#   image.sh busybox ARCHIVE    a busybox for nodes that cannot pull one
#   image.sh pause ARCHIVE      the same, as the sandbox container that holds a Pod's namespaces
#   image.sh git ARCHIVE        the same with Debian's git, as a stand-in for the examples' git image
source "$(dirname "$0")/lib.sh"

base_image=localhost/usher-base:bookworm-apt
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

make_base() {
  say "Making a Debian base image with Python (once, about a minute)"
  # mmdebstrap would leave this machine's name and resolver in it.
  mmdebstrap --quiet --variant=apt --include=python3,python3-venv,ca-certificates \
    --customize-hook='rm -f "$1/etc/hostname" "$1/etc/resolv.conf"' \
    --dpkgopt='path-exclude=/usr/share/'{doc,info,locale,man}'/*' bookworm "$work/base.tar" >&2
  local container
  container=$(buildah from scratch)
  buildah add --quiet "$container" "$work/base.tar" /
  buildah config --env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$container"
  buildah commit --quiet --rm "$container" "$base_image" >/dev/null
}

base() {
  if [[ $(default_backend) == kind ]]; then
    sed -n 's/^ARG BASE_IMAGE=//p' "$repo/Dockerfile"
    return
  fi
  {
    flock 9 # builds that start together make it once
    buildah inspect --type image "$base_image" >/dev/null 2>&1 || make_base
  } 9>"$cache/base.lock"
  echo "$base_image"
}

busybox_image() { # NAME ENTRYPOINT ARCHIVE
  local program container image
  program=$(find "$unpacked" -type f -path '*/bin/busybox')
  install -D "$program" "$work/root/bin/busybox"
  mkdir -m 1777 "$work/root/tmp"
  chroot "$work/root" /bin/busybox --install -s /bin
  container=$(buildah from scratch)
  buildah add --quiet "$container" "$work/root" /
  buildah config --env PATH=/bin --entrypoint "$2" "$container"
  image=$(buildah commit --quiet --rm "$container")
  save_image "$image" "$1" "$3"
  buildah rmi "$image" >/dev/null
}

git_image() { # ARCHIVE
  local name=buildpack-deps:bookworm-scm git=$unpacked/usr/bin/git cached library
  # This script is the recipe, so a change to it makes a new image.
  cached=$cache/git-$(cat "$0" "$git" | cksum | cut -d' ' -f1).tar
  if [[ ! -e $cached ]]; then
    install -D "$git" "$work/root/bin/git"
    ln -s git "$work/root/bin/git-receive-pack"
    ln -s git "$work/root/bin/git-upload-pack"
    mkdir -p "$work/root/usr/share/git-core/templates"
    for library in $(ldd "$git" | grep -o '/[^ ]*'); do install -D "$library" "$work/root$library"; done
    busybox_image "$name" '[]' "$cached.$$"
    mv "$cached.$$" "$cached"
  fi
  cp "$cached" "$1"
}

case ${1:-}:$# in
usher:[12]) build_image "$usher_image" "$repo" "$repo/Dockerfile" "${@:2}" ;;
release:4) build_image "usher:$2" "$3" "$3/Dockerfile" "$4" ;;
base:1) base ;;
busybox:2) busybox_image busybox:1 '[]' "$2" ;;
git:2) git_image "$2" ;;
pause:2) busybox_image localhost/pause:1 '["sh", "-c", "trap exit TERM; sleep inf & wait"]' "$2" ;;
*) usage ;;
esac
