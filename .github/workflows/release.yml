name: Release

# Builds and tries the artefacts, and keeps them with the run. It publishes nothing.
on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  compile:
    strategy:
      matrix:
        include:
          - { platform: linux-x64, os: ubuntu-latest }
          - { platform: linux-arm64, os: ubuntu-latest }
          - { platform: darwin-x64, os: macos-latest }
          - { platform: darwin-arm64, os: macos-latest }
          - { platform: win32-x64, os: windows-latest }
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - run: release/compile ${{ matrix.platform }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: target/binaries/${{ matrix.platform }}

  pack:
    needs: compile
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: target/binaries
      - run: release/pack
        env:
          TURNSEAL_REPOSITORY: ${{ github.server_url }}/${{ github.repository }}
      - if: github.ref_type == 'tag'
        name: The tag names the version
        run: test -f "target/artefacts/turnseal-${GITHUB_REF_NAME#v}.tgz"
      - uses: actions/upload-artifact@v4
        with:
          name: artefacts
          path: target/artefacts

  try:
    needs: pack
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/download-artifact@v4
        with:
          name: artefacts
          path: target/artefacts
      - if: runner.os != 'Windows'
        run: .ci/package target/artefacts
      # Windows has none of the signals and links that .ci/package uses.
      - if: runner.os == 'Windows'
        working-directory: target
        run: |
          npm install --offline --prefix . ./artefacts/turnseal-[0-9]*.tgz ./artefacts/turnseal-win32-*.tgz
          node_modules/.bin/turnseal demo
          pip install --no-index --find-links artefacts turnseal
          turnseal demo
