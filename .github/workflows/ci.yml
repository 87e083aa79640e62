name: CI
on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        python: ["3.10", "3.14"]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run

  action:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: ./
        id: k8slint
        with:
          paths: examples/shop
          fail-on: never
      - name: The examples have faults, and the Action must see them
        env:
          FINDINGS: ${{ steps.k8slint.outputs.findings }}
        run: test "$FINDINGS" -gt 0
