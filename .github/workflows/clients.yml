name: Newest clients

on:
  schedule:
    - cron: "23 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  clients:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      # The clients are unpinned code, and get no token.
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: latest
      - run: cargo build --locked --bin turnseal
      - name: Allow `unshare -r`
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: clients/run --runs "$RUNNER_TEMP/runs"
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: client-runs
          path: ${{ runner.temp }}/runs
          include-hidden-files: true
          retention-days: 14
