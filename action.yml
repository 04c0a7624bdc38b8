name: kdoctor
description: Finds what will break in a Kubernetes cluster on restart, upgrade or a new address, and writes SARIF and a job summary
branding:
  icon: activity
  color: blue

inputs:
  paths:
    description: Bundles, folders or files to scan, one on each line
    default: .
  fail-on:
    description: The mildest level that fails the step (error, warning, note or never)
    default: error
  when:
    description: Keep only what matters for these events (restart, upgrade, join), with commas between them
  require-complete:
    description: Fail unless every verdict is known (true or false)
    default: "false"
  since:
    description: The git revision to compare declared addresses with; auto for the base of a pull request, a push or a merge queue, or none
    default: auto
  baseline:
    description: A file of known findings to leave out
  config:
    description: The configuration, if not the nearest kdoctor.toml
  rules:
    description: Folders of your own rules, one on each line
  path-prefix:
    description: A folder to put before each path in the SARIF file
  sarif-file:
    description: Where to write SARIF
    default: kdoctor.sarif
  summary:
    description: Write the verdicts, a diagram and the findings to the job's summary (true or false)
    default: "true"
  binary:
    description: An installed kdoctor to run. Without it, the action downloads its own release, or builds one that has none

outputs:
  sarif-file:
    description: The SARIF file, also when the step fails; empty if the scan wrote none
    value: ${{ steps.scan.outputs.sarif-file }}
  exit-code:
    description: 0 for a pass, 1 for findings, 2 for a scan that is incomplete or could not run
    value: ${{ steps.scan.outputs.exit-code }}

runs:
  using: composite
  steps:
    - id: scan
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/deploy/github/action.sh"
      env:
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_WHEN: ${{ inputs.when }}
        INPUT_REQUIRE_COMPLETE: ${{ inputs.require-complete }}
        INPUT_SINCE: ${{ inputs.since }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_RULES: ${{ inputs.rules }}
        INPUT_PATH_PREFIX: ${{ inputs.path-prefix }}
        INPUT_SARIF_FILE: ${{ inputs.sarif-file }}
        INPUT_SUMMARY: ${{ inputs.summary }}
        INPUT_BINARY: ${{ inputs.binary }}
        ACTION_REPOSITORY: ${{ github.action_repository }}
        ACTION_REF: ${{ github.action_ref }}
