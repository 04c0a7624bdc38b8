# Copy to .github/workflows/ in the repository that holds your clusters' configuration.
name: kdoctor

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  scan:
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      security-events: write
      actions: read # The upload needs it in a private repository.
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2 # A pull request is compared with its base.
          persist-credentials: false
      - id: kdoctor
        uses: OWNER/kdoctor@v0.1.0
      - name: Upload the findings, also when the gate fails
        if: ${{ !cancelled() && steps.kdoctor.outputs.sarif-file != '' }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: ${{ steps.kdoctor.outputs.sarif-file }}
          category: kdoctor
