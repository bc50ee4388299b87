#!/usr/bin/env bash
# Fetches GitHub's own description of its API into the cache, and links it as .local/github-openapi.json.
# The tests check GitHub's stand-in, and Usher's requests, against it.
source "$(dirname "$0")/lib.sh"

version=24.0.0
sha512=288a44226ea8343d6dc934f79bfc72259549b9dba27ecf4128b7af6888e6f8c0617a0e28b2c4f32ebc7695e3602685dc728231e528c6187fc4b2eff279c8e2ae
"$repo/hack/npm-file.sh" "@octokit/openapi@$version" "$sha512" generated/api.github.com.json github-openapi.json
