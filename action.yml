name: turnseal review
description: Checks a pull request against the signed record of what its agents did.
branding: { icon: shield, color: blue }

inputs:
  bundle:
    description: The file that `turnseal review --bundle` wrote.
    default: .turnseal/review.bundle
  keys:
    description: The public keys that may sign it, one on each line, as `turnseal key` prints them.
    required: true
  severity:
    description: The least severity that fails the job, which is low, medium or high.
    default: medium
  range:
    description: The commits to review.
    default: ${{ github.event.pull_request.base.sha }}..${{ github.event.pull_request.head.sha }}

outputs:
  markdown:
    description: A file with the review, for a comment.
    value: ${{ runner.temp }}/turnseal/review.md
  sarif:
    description: A file with its findings, for annotations.
    value: ${{ runner.temp }}/turnseal/review.sarif

runs:
  using: composite
  steps:
    - id: cache
      uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/turnseal/bin
        key: turnseal-${{ runner.os }}-${{ runner.arch }}-${{ github.action_repository }}-${{ github.action_ref }}
    - if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      # From its own folder, so that the pull request's settings for cargo do not apply.
      working-directory: ${{ github.action_path }}
      run: cargo install --locked --path cli --root "$RUNNER_TEMP/turnseal"
    - shell: bash
      env:
        BUNDLE: ${{ inputs.bundle }}
        KEYS: ${{ inputs.keys }}
        SEVERITY: ${{ inputs.severity }}
        RANGE: ${{ inputs.range }}
      run: |
        out=$RUNNER_TEMP/turnseal
        printf '%s\n' "$KEYS" >"$out/keys"
        review() { "$out/bin/turnseal" review --from "$BUNDLE" --key "$out/keys" --severity "$SEVERITY" "$@" -- "$RANGE"; }
        review --format sarif >"$out/review.sarif" 2>/dev/null || true
        status=0
        review --format md >"$out/review.md" || status=$?
        cat "$out/review.md" >>"$GITHUB_STEP_SUMMARY"
        exit "$status"
