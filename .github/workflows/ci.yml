name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      # Other projects' clients, which take minutes to build.
      - uses: actions/cache@v4
        with:
          path: ~/.cache/headrace
          key: clients-${{ hashFiles('tests/interop/**', 'tests/harness/**') }}
          restore-keys: clients-
      - uses: actions/setup-go@v5
        with:
          go-version: stable
          cache: false
      - run: rustup update stable
      - run: .ci/run
