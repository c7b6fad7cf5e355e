# Copy to .github/workflows/ in a repository that has a cases/ folder and names trtrepro in requirements.txt.
name: TensorRT

on:
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  shard:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
          cache: pip
      - run: pip install -r requirements.txt
      - run: trtrepro toolchains add rtx-1.6 rtx-1.7
      - name: Run this shard
        env:
          SHARD: ${{ matrix.shard }}
          SHARDS: ${{ strategy.job-total }}
        run: >
          trtrepro run --cases cases --target sm75 --target sm86 -n auto
          --shard "$SHARD/$SHARDS" --results "results/$SHARD.jsonl"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: results-${{ matrix.shard }}
          path: results/
          overwrite: true

  report:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
          cache: pip
      - run: pip install -r requirements.txt
      - uses: actions/download-artifact@v4
        with:
          pattern: results-*
          path: results
          merge-multiple: true
      - name: Merge, and fail if a planned cell has no result
        run: trtrepro report results/*.jsonl -o report.html -o report.md
      - name: Write the job summary
        if: ${{ !cancelled() && hashFiles('report.md') != '' }}
        run: cat report.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: report
          path: report.html
          overwrite: true

  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
          cache: pip
      - run: pip install -r requirements.txt
      - name: Can we upgrade?
        run: trtrepro gate --from rtx-1.6 --to rtx-1.7 --cases cases -o gate.html -o gate.md
      - name: Write the job summary
        if: ${{ !cancelled() && hashFiles('gate.md') != '' }}
        run: cat gate.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: gate
          path: gate.html
          overwrite: true
