name: CI

on: [push, pull_request]

permissions:
  contents: read

jobs:
  small-grid:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: python -m pip install -e ".[test]"
      - name: Download the public programs
        run: gwcv programs --install
        env:
          GITHUB_TOKEN: ${{ github.token }}
      - name: The small grid, built in and checked against MODFLOW and MT3DMS
        run: gwcv demo --grid small
      - name: The small grid on MODFLOW, MT3DMS and PEST++
        run: python scripts/run_pipeline.py --grid small
      - run: pytest -n auto
      - uses: actions/upload-artifact@v4
        with:
          name: report-${{ matrix.os }}
          path: pipeline-results/report.html
