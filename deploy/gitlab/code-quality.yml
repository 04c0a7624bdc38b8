# Copy into .gitlab-ci.yml in the repository that holds your clusters' configuration.
kdoctor:
  stage: test
  image: rust:1.95
  variables:
    KDOCTOR_REPOSITORY: https://github.com/OWNER/kdoctor
    KDOCTOR_TAG: v0.1.0
    GIT_DEPTH: 0 # A merge request is compared with its base.
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - cargo install --locked --git "$KDOCTOR_REPOSITORY" --tag "$KDOCTOR_TAG"
    - >-
      kdoctor scan . ${CI_MERGE_REQUEST_DIFF_BASE_SHA:+--since "$CI_MERGE_REQUEST_DIFF_BASE_SHA"}
      --format gitlab --output gl-code-quality-report.json
  artifacts:
    when: always
    reports:
      codequality: gl-code-quality-report.json
