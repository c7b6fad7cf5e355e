# Copy to .github/workflows/ in a copy of this repository, and set Settings > Pages > Source to "GitHub Actions".
# Each day it asks the package index for a new TensorRT-RTX. When there is one, it builds the catalogue and the
# architectures on it, looks for workarounds, commits that evidence and publishes the record of releases.
# These runners have no GPU, so the page marks the new release "built, not run".
name: Record of releases

on:
  schedule:
    - cron: "23 5 * * *"
  workflow_dispatch:
    inputs:
      toolchains:
        description: Releases to record again, such as "rtx-1.6 rtx-1.7". With none, only new ones are recorded.

permissions:
  contents: read

concurrency: releases

defaults:
  run:
    shell: bash

env:
  TARGETS: sm75,sm86,sm120
  PIP_EXTRA_INDEX_URL: ${{ vars.TORCH_CPU_INDEX }} # optional: it spares the exporter PyTorch's CUDA build

jobs:
  look:
    runs-on: ubuntu-latest
    outputs:
      toolchains: ${{ steps.new.outputs.toolchains }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
          cache: pip
      - run: pip install -e . -c constraints.txt
      - name: Is there a new release?
        id: new
        env:
          ASKED: ${{ inputs.toolchains }}
        run: |
          trtrepro releases --unrecorded > "$RUNNER_TEMP/new"
          echo "toolchains=$(echo "$ASKED" | cat - "$RUNNER_TEMP/new" | xargs)" >> "$GITHUB_OUTPUT"

  record:
    needs: look
    if: needs.look.outputs.toolchains != ''
    runs-on: ubuntu-latest
    permissions:
      contents: write
    env:
      TOOLCHAINS: ${{ needs.look.outputs.toolchains }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
          cache: pip
      - run: pip install -e . -c constraints.txt
      - name: Export the architectures
        run: trtrepro corpus transformers -o "$RUNNER_TEMP/zoo"
      - name: Build everything on each release
        # A failing model is what we came for. Exit 3 is a cell that could not be tested; the page counts it if it built before.
        # The newest recorded release is built again, since only the same exports are compared.
        # deepseek_v4 would use up its time limit on every target; the case sinkhorn-build-time stands for it.
        run: |
          newest=$(trtrepro releases --json | jq -r '.releases[0].toolchain')
          for toolchain in $newest $TOOLCHAINS; do
            results="$RUNNER_TEMP/$toolchain.jsonl"
            trtrepro toolchains add "$toolchain"
            trtrepro record --toolchain "$toolchain" --target "$TARGETS" || [ $? = 3 ]
            trtrepro record --workarounds --toolchain "$toolchain" --target "$TARGETS" || [ $? = 3 ]
            trtrepro run --cases "$RUNNER_TEMP/zoo" --toolchain "$toolchain" --target "$TARGETS" -k "not deepseek_v4" -n auto --results "$results" || [ $? = 1 ]
            trtrepro corpus tally "$RUNNER_TEMP/zoo" "$results" -o records/transformers
          done
      - name: Commit the evidence
        run: |
          git add cases records
          git diff --cached --quiet && exit
          git config user.name "github-actions[bot]"
          git config user.email "github-actions[bot]@users.noreply.github.com"
          git commit -m "Record $TOOLCHAINS"
          git pull --rebase
          git push

  publish:
    needs: [look, record]
    # Started by hand, it also publishes when nothing is new: do that after you commit evidence from a GPU.
    if: >-
      !cancelled() && needs.look.result == 'success' &&
      (needs.record.result == 'success' || (needs.record.result == 'skipped' && github.event_name == 'workflow_dispatch'))
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.ref }} # with the commit that was just pushed
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
          cache: pip
      - run: pip install -e . -c constraints.txt
      - name: Make the page
        run: trtrepro releases -o site/index.html --cases-url "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/tree/$GITHUB_REF_NAME/cases"
      - uses: actions/upload-pages-artifact@v3
        with:
          path: site
      - id: deploy
        uses: actions/deploy-pages@v4
