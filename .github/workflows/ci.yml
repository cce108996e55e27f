name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  everything:
    runs-on: ubuntu-latest
    container: rust:1-bookworm
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - uses: Swatinem/rust-cache@v2
      - run: .ci/run

  firefox:
    runs-on: ubuntu-latest
    container: rust:1-bookworm
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - uses: Swatinem/rust-cache@v2
      - run: .ci/firefox

  platforms:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: Swatinem/rust-cache@v2
      - if: runner.os != 'Windows'
        run: cargo test --locked
      # The other tests start `sh` and send signals.
      - if: runner.os == 'Windows'
        run: cargo test --locked --lib --bins --test conformance --test files --test proof --test api
      - run: cargo build --locked --profile dist --bin turnseal
      - run: target/dist/turnseal demo
        shell: bash
      - uses: actions/upload-artifact@v4
        with:
          name: turnseal-${{ runner.os }}-${{ runner.arch }}
          path: |
            target/dist/turnseal
            target/dist/turnseal.exe
