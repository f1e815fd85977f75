# Audit, hold, sign, then gate that same bundle. Copy this to .gitlab-ci.yml.
#
# Project variables:
#   AUDITOR_SOURCE  where auditor is: git+https://HOST/auditor.git@COMMIT, or file:///PATH
#   AUDITOR_STORE   s3://BUCKET/FOLDER, or a folder that the runners and the reviewer share
#   AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION   for S3
#   AUDITOR_TRUST   of the type File, for the protected environment `release`: the reviewer's
#                   public key, or a trust list with each key written out
#   SETTINGS_TOKEN  masked, for the same environment: a token with only read_api and the
#                   Maintainer role, with which the release job checks this setting:
#
# Under Settings > CI/CD > Variables, set "Minimum role to use pipeline variables" to "No one
# allowed". A variable typed when starting a pipeline or a manual job outranks a protected one, so
# whoever starts the release could otherwise swap the trusted key, the weights or auditor itself.
workflow:
  rules:
    - if: $CI_COMMIT_TAG
    - if: $CI_PIPELINE_SOURCE == "web"

stages: [audit, release]

default:
  image: python:3.11-bookworm

variables:
  SPEC: audit.yaml
  WEIGHTS: model.safetensors
  HF_HOME: $CI_PROJECT_DIR/.cache/huggingface
  AUDITOR_CACHE: $CI_PROJECT_DIR/.cache/auditor
  AUDITOR_CACHE_LIMIT: 2GB

.fetch-auditor: &fetch-auditor
  - |
    case $AUDITOR_SOURCE in
      file://*) copy=${AUDITOR_SOURCE#file://} ;;
      *)
        copy=$(mktemp -d) address=${AUDITOR_SOURCE#git+}
        git clone --quiet "${address%@*}" "$copy"
        git -C "$copy" checkout --quiet "${address##*@}"
        ;;
    esac

audit:
  stage: audit
  cache:
    key: auditor # It names no model or branch, so new weights start from the latest run's results.
    when: always
    paths:
      - .cache/huggingface
      # This holds captions and embeddings. Keep it only if your cache may hold those.
      # - .cache/auditor
  before_script:
    - apt-get update
    - apt-get install -y libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0 fonts-noto-core
    - *fetch-auditor
    - pip install --constraint "$copy/constraints.txt" "${copy}[all]"
    # Fetch the images and the weights here, if they are not in the repository.
  script:
    # A reviewer may yet settle or waive a rule, so the verdict does not end this job.
    - auditor run "$SPEC" --out bundle --no-gate
    - auditor export bundle --format markdown --out exports/summary.md
    - auditor export bundle --format junit --out exports/junit.xml
    - auditor export bundle --format cyclonedx --out exports/model.cdx.json
    - held=$(auditor archive put bundle --store "$AUDITOR_STORE" --pending)
    - echo "AUDIT_ID=${held#id=}" > audit.env
    - |
      cat <<EOF
      To review and sign:
          auditor archive get ${held#id=} --store $AUDITOR_STORE --pending --out bundle
          auditor review bundle
          auditor archive put bundle --store $AUDITOR_STORE --trust YOUR-KEY.pub
      Then start the release job.
      EOF
  artifacts:
    # Never list the bundle: it holds pictures, captions and image names.
    paths: [exports/]
    expire_in: 1 year
    reports:
      junit: exports/junit.xml
      dotenv: audit.env

release:
  stage: release
  needs: [audit]
  when: manual # The hold.
  allow_failure: false
  environment: release
  before_script:
    - |
      settings=$(curl -fsS -H "PRIVATE-TOKEN: $SETTINGS_TOKEN" "$CI_API_V4_URL/projects/$CI_PROJECT_ID")
      if ! grep -Eq '"ci_pipeline_variables_minimum_override_role": ?"no_one_allowed"' <<< "$settings"; then
        echo "Pipeline variables could replace the trusted key. See the top of .gitlab-ci.yml."
        exit 2
      fi
    - *fetch-auditor
    - pip install --constraint "$copy/constraints.txt" "$copy/packaging/reviewer[s3]"
    # Fetch the weights that you will ship here, if they are not in the repository.
  script:
    - signed="${TMPDIR:-/tmp}/signed-$CI_JOB_ID"
    - auditor archive get "$AUDIT_ID" --store "$AUDITOR_STORE" --out "$signed"
    - auditor gate "$signed" --trust "$AUDITOR_TRUST" --model "$WEIGHTS"
    - echo "Put the command that ships $WEIGHTS here."
  after_script:
    - rm -rf "${TMPDIR:-/tmp}/signed-$CI_JOB_ID"
