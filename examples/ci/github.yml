# Audit, hold, sign, then gate that same bundle. Copy this to .github/workflows/audit.yml.
#
# Repository variables:
#   AUDITOR_SOURCE      where auditor is: git+https://HOST/auditor.git@COMMIT, or file:///PATH
#   AUDITOR_STORE       s3://BUCKET/FOLDER
#   AWS_REGION
#   AUDIT_ROLE          an AWS role that may write to the store's pending/ folder
#   AUDITOR_KEEP_CACHE  optional: `true` keeps captions and embeddings in GitHub's cache
# An environment `release`, limited to protected tags, with the variables:
#   AUDITOR_TRUST       the reviewer's public key, or a trust list with each key written out
#   RELEASE_ROLE        an AWS role that may read the store
#
# On the Free plan a private repository has no environments, so make those two repository variables.
#
# A tag starts the audit. Once the signed bundle is in the store, start this workflow by hand on
# that tag, and give the audit's id. That run needs only the tag and the store, so the review may
# take any time. GitHub re-runs a job, or lets it wait for approval, for only 30 days.
name: Model release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:
    inputs:
      audit:
        description: The id of a signed audit to release. Leave it empty to audit anew.
        type: string

permissions: {}

defaults:
  run:
    shell: bash

env:
  SPEC: audit.yaml
  WEIGHTS: model.safetensors
  AUDITOR_SOURCE: ${{ vars.AUDITOR_SOURCE }}
  AUDITOR_STORE: ${{ vars.AUDITOR_STORE }}

jobs:
  audit:
    if: inputs.audit == ''
    runs-on: ubuntu-24.04
    permissions:
      actions: read
      contents: read
      id-token: write
      security-events: write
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
      - name: Keep the downloaded models
        uses: actions/cache@v4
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
        # A reviewer may yet settle or waive a rule, so the verdict does not end this job.
        run: auditor run "$SPEC" --out bundle --no-gate
      - name: Save captions and embeddings
        if: always() && vars.AUDITOR_KEEP_CACHE == 'true'
        uses: actions/cache/save@v4
        with:
          path: .cache/auditor
          key: auditor-${{ github.run_id }}-${{ github.run_attempt }}
      - name: Export
        run: |
          auditor export bundle --format markdown >> "$GITHUB_STEP_SUMMARY"
          auditor export bundle --format junit --out exports/junit.xml
          auditor export bundle --format cyclonedx --out exports/model.cdx.json
          auditor export bundle --format sarif --policy "$SPEC" --out exports/audit.sarif
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.AUDIT_ROLE }}
          aws-region: ${{ vars.AWS_REGION }}
      - name: Hold the bundle for its reviewer
        run: |
          held=$(auditor archive put bundle --store "$AUDITOR_STORE" --pending)
          cat >> "$GITHUB_STEP_SUMMARY" <<EOF

          ## To review and sign

              auditor archive get ${held#id=} --store $AUDITOR_STORE --pending --out bundle
              auditor review bundle
              auditor archive put bundle --store $AUDITOR_STORE --trust YOUR-KEY.pub

          Then release it:

              gh workflow run audit.yml --ref $GITHUB_REF_NAME -f audit=${held#id=}

          This page expires with the run's logs. 'auditor archive list' gives the id at any time.
          EOF
      # Never upload the bundle: it holds pictures, captions and image names.
      - uses: actions/upload-artifact@v4
        with:
          name: audit-exports
          path: exports
          overwrite: true
      - uses: github/codeql-action/upload-sarif@v4
        continue-on-error: true # A private repository may not have code scanning.
        with:
          sarif_file: exports/audit.sarif
          category: auditor

  release:
    if: inputs.audit != ''
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      contents: read
      id-token: write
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
          case $AUDITOR_SOURCE in
            file://*) copy=${AUDITOR_SOURCE#file://} ;;
            *)
              copy=$(mktemp -d) address=${AUDITOR_SOURCE#git+}
              git clone --quiet "${address%@*}" "$copy"
              git -C "$copy" checkout --quiet "${address##*@}"
              ;;
          esac
          pip install --constraint "$copy/constraints.txt" "$copy/packaging/reviewer[s3]"
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.RELEASE_ROLE }}
          aws-region: ${{ vars.AWS_REGION }}
      # Fetch the weights that you will ship here, if they are not in the repository.
      - name: Gate
        env:
          AUDIT_ID: ${{ inputs.audit }}
          AUDITOR_TRUST: ${{ vars.AUDITOR_TRUST }}
        run: |
          printf '%s\n' "$AUDITOR_TRUST" > "$RUNNER_TEMP/trust"
          auditor archive get --store "$AUDITOR_STORE" --out "$RUNNER_TEMP/signed" -- "$AUDIT_ID"
          auditor gate "$RUNNER_TEMP/signed" --trust "$RUNNER_TEMP/trust" --model "$WEIGHTS"
      - name: Release
        run: echo "Put the command that ships $WEIGHTS here."
