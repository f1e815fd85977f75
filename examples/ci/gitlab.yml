# Audit, hold, sign, then gate that same bundle. Copy this to .gitlab-ci.yml.
#
# Project variables:
#   AUDITOR_SOURCE  where pip gets auditor: git+https://HOST/auditor.git@COMMIT, or file:///PATH
#   AUDITOR_STORE   s3://BUCKET/FOLDER, or a folder that the runners and the reviewer share
#   AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION   for S3
#   AUDITOR_TRUST   of the type File, for the protected environment `release`: the reviewer's
#                   public key, or a trust list with each key written out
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
    - pip install "auditor[all] @ $AUDITOR_SOURCE"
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
    - pip install "auditor-reviewer[s3] @ $AUDITOR_SOURCE#subdirectory=packaging/reviewer"
    # Fetch the weights that you will ship here, if they are not in the repository.
  script:
    - signed="${TMPDIR:-/tmp}/signed-$CI_JOB_ID"
    - auditor archive get "$AUDIT_ID" --store "$AUDITOR_STORE" --out "$signed"
    - auditor gate "$signed" --trust "$AUDITOR_TRUST" --model "$WEIGHTS"
    - echo "Put the command that ships $WEIGHTS here."
  after_script:
    - rm -rf "${TMPDIR:-/tmp}/signed-$CI_JOB_ID"
