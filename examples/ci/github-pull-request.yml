# Gate each pull request on the audit's verdict. Copy this to .github/workflows/audit-pr.yml.
#
# Repository variables:
#   AUDITOR_SOURCE      where auditor is: git+https://HOST/auditor.git@COMMIT, or file:///PATH
#   AUDITOR_KEEP_CACHE  optional: `true` keeps captions and embeddings in GitHub's cache
# Once a reviewer has signed an audit, a pull request is held only for what got worse. Name that
# bundle under `previous` in the spec. Its annex has the answers to compare with, and pictures too,
# so fetch it with the images and do not commit it. With an erased copy, which you can commit,
# decisions still count, but most retrained models are held.
# Then set these, which a pull request cannot change:
#   AUDITOR_TRUST       the reviewer's public key, or a trust list with each key written out
#   AUDITOR_PREVIOUS    the SHA-256 of that bundle's audit.json. Change it after each new review,
#                       and at once if someone rejects that audit
#
# A pull request can still edit this file, the images or the model's code, so demand a code owner's
# review of those. Green here releases nothing: github.yml asks for a signature on the new audit.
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
      # Fetch the images, the weights and the signed bundle here, if they are not in the repository.
      - name: Audit
        env:
          AUDITOR_TRUST: ${{ vars.AUDITOR_TRUST }}
        run: |
          trust=()
          if [ -n "$AUDITOR_TRUST" ]; then
            printf '%s\n' "$AUDITOR_TRUST" > "$RUNNER_TEMP/trust"
            trust=(--trust "$RUNNER_TEMP/trust")
          fi
          auditor run "$SPEC" --out bundle --verdict-only "${trust[@]}"
      # An older audit, or none, would forget a finding that has since been called a bias. This
      # also asks for a review of any change of terms, even one that the model meets, unless the
      # policy only adds or tightens rules.
      - name: Hold to what was reviewed
        if: vars.AUDITOR_TRUST != ''
        env:
          AUDITOR_PREVIOUS: ${{ vars.AUDITOR_PREVIOUS }}
        run: |
          jq --exit-status 'def no_looser($old): . as $new | all($old + $new | keys[];
              $old[.] == $new[.] or IN("rules", "reason", "name", "author", "date")
              or (IN("min", "require_all_classes") and $new[.] > $old[.])
              or (IN("max", "max_effect", "max_skipped") and $new[.] < $old[.])
              or (IN("concepts", "roles") and $old[.] - $new[.] == []));
            .previous as $was | .policy as $policy | $was.record_digest == env.AUDITOR_PREVIOUS
            and ($policy | no_looser($was.policy))
            and all($was.policy.rules[]; . as $rule
              | any($policy.rules[]; .id == $rule.id and no_looser($rule)))
            and [$was.expected, $was.ignore, $was.system.name, $was.system.purpose]
            == [.expected, .data.ignore, .system.name, .system.purpose]' bundle/audit.json || {
            echo "The spec's previous, policy, expected, data.ignore or system is not as reviewed."
            echo "Have this audit signed, name it as previous, and update AUDITOR_PREVIOUS."
            exit 3
          }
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
