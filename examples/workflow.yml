# Copy to .github/workflows/k8slint.yml. OWNER is whoever hosts your copy of k8slint.
name: k8slint
on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  k8slint:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0  # `since` needs the history.
      - uses: OWNER/k8slint@main  # Pin a commit here, and the linter is pinned with it.
        id: k8slint
        with:
          # A pull request answers for what it adds. A push to main is checked whole.
          since: ${{ github.base_ref && format('origin/{0}', github.base_ref) }}
          fail-on: warning
          sarif-file: k8slint.sarif
      - if: ${{ !cancelled() }}
        env:
          FINDINGS: ${{ steps.k8slint.outputs.findings }}
        run: echo "k8slint reported $FINDINGS findings"
