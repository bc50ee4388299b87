# The path that .ci/run cannot take on a machine without Docker: kind, as a user who is not root.
name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: true

jobs:
  make:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04]
        targets:
          - demo
          - test-e2e
          - lint test-unit test-integration
          - test-oldest-kubernetes
          - test-lowest-dependencies
        include:
          - {runner: ubuntu-24.04-arm, targets: demo}
    name: make ${{ matrix.targets }} (${{ matrix.runner }})
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          fetch-depth: 0 # the upgrade tests take earlier releases from the history
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Allow user namespaces, in which the steward's tests play a node
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Make sure that the cluster will be kind
        run: docker info
      - run: make ${{ matrix.targets }}
