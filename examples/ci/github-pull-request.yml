# Gate each pull request on the audit's verdict. Copy this to .github/workflows/audit-pr.yml.
#
# Repository variables:
#   AUDITOR_SOURCE      where auditor is: git+https://HOST/auditor.git@COMMIT, or file:///PATH
#   AUDITOR_KEEP_CACHE  optional: `true` keeps captions and embeddings in GitHub's cache
name: Model audit

on:
  pull_request:
  # Pull requests and tags can read the default branch's cache, but not each other's.
  push:
    branches: [main]

permissions: {}

defaults:
  run:
    shell: bash

env:
  SPEC: audit.yaml
  AUDITOR_SOURCE: ${{ vars.AUDITOR_SOURCE }}

jobs:
  audit:
    runs-on: ubuntu-24.04
    permissions:
      contents: read
    env:
      HF_HOME: ${{ github.workspace }}/.cache/huggingface
      AUDITOR_CACHE: ${{ github.workspace }}/.cache/auditor
      AUDITOR_CACHE_LIMIT: 2GB
    steps:
      - uses: actions/checkout@v5
        with:
          lfs: true
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install
        run: |
          sudo apt-get update
          sudo apt-get install -y libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0 fonts-noto-core
          case $AUDITOR_SOURCE in
            file://*) copy=${AUDITOR_SOURCE#file://} ;;
            *)
              copy=$(mktemp -d) address=${AUDITOR_SOURCE#git+}
              git clone --quiet "${address%@*}" "$copy"
              git -C "$copy" checkout --quiet "${address##*@}"
              ;;
          esac
          pip install --constraint "$copy/constraints.txt" "${copy}[all]"
      - name: Restore the downloaded models
        id: models
        uses: actions/cache/restore@v4
        with:
          path: .cache/huggingface
          key: huggingface-${{ hashFiles(env.SPEC) }}
          restore-keys: huggingface-
      # The key names no model, so new weights start from the latest run's results.
      - name: Restore captions and embeddings
        if: vars.AUDITOR_KEEP_CACHE == 'true'
        uses: actions/cache/restore@v4
        with:
          path: .cache/auditor
          key: auditor-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: auditor-
      # Fetch the images and the weights here, if they are not in the repository.
      - name: Audit
        run: auditor run "$SPEC" --out bundle
      # Saved by steps of their own, because actions/cache saves nothing when the model fails.
      - name: Save the downloaded models
        if: always() && steps.models.outputs.cache-hit != 'true'
        uses: actions/cache/save@v4
        with:
          path: .cache/huggingface
          key: huggingface-${{ hashFiles(env.SPEC) }}
      - name: Save captions and embeddings
        if: always() && vars.AUDITOR_KEEP_CACHE == 'true'
        uses: actions/cache/save@v4
        with:
          path: .cache/auditor
          key: auditor-${{ github.run_id }}-${{ github.run_attempt }}
      - name: Summary
        if: always() && hashFiles('bundle/audit.json') != ''
        run: |
          auditor export bundle --format markdown >> "$GITHUB_STEP_SUMMARY"
          auditor cache
