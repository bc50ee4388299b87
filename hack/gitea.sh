#!/usr/bin/env bash
# Runs a Gitea for the tests and the demo, which keeps everything in DIR and calls nobody.
#
#   gitea.sh DIR ADDRESS HTTP_PORT SSH_PORT URL    listen on ADDRESS, and link to its own pages at URL
#
# The first start makes two users, and leaves their tokens in DIR: `acme`, an admin (admin-token), and
# `usher-bot` (token and read-only-token). It also runs in Gitea's own image, so it does without lib.sh.
set -euo pipefail

(($# == 5)) || { echo "usage: gitea.sh DIR ADDRESS HTTP_PORT SSH_PORT URL" >&2 && exit 2; }
umask 077
mkdir -p "$1" && cd "$1"
gitea=(gitea --work-path "$PWD" --custom-path "$PWD/custom" --config "$PWD/app.ini")

cat >app.ini <<END
; A bare cluster and CI have no other user.
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true

[server]
HTTP_ADDR = $2
HTTP_PORT = $3
ROOT_URL = $5
OFFLINE_MODE = true
LFS_START_SERVER = true
START_SSH_SERVER = true
BUILTIN_SSH_SERVER_USER = git
SSH_LISTEN_HOST = $2
SSH_PORT = $4
SSH_ROOT_PATH = $PWD/ssh
SSH_SERVER_HOST_KEYS = $PWD/host-key

[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 30000

[repository]
ROOT = $PWD/repositories
ENABLE_PUSH_CREATE_USER = true

[security]
INSTALL_LOCK = true
; One round. Nobody knows these passwords, and git's first try at a token is as a password.
PASSWORD_HASH_ALGO = pbkdf2\$1\$32

[service]
DISABLE_REGISTRATION = true

[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false

[cron.update_checker]
ENABLED = false

[indexer]
ISSUE_INDEXER_TYPE = db

[queue]
TYPE = channel

[log]
LEVEL = Warn
END

add_user() { # NAME [FLAG...]
  "${gitea[@]}" admin user create --username "$1" --email "$1@example.com" \
    --random-password --must-change-password=false "${@:2}" >/dev/null
}

add_token() { # USER FILE SCOPES
  local printed
  printed=$("${gitea[@]}" admin user generate-access-token --username "$1" --token-name "$2" --scopes "$3" --raw)
  echo "${printed##*$'\n'}" >"$2" # any warning comes first
}

if [[ ! -e token ]]; then
  rm -rf data host-key*
  ssh-keygen -q -t ed25519 -N '' -C '' -f host-key
  "${gitea[@]}" migrate
  add_user acme --admin
  add_user usher-bot
  add_token acme admin-token all
  add_token usher-bot read-only-token read:repository,read:issue,read:user
  add_token usher-bot token write:repository,write:issue,read:user
fi
echo $$ >pid
exec "${gitea[@]}" web
