# Copy into .gitlab-ci.yml in the repository that holds your clusters' configuration.
kdoctor:
  stage: test
  image: rust:1.95
  variables:
    KDOCTOR_REPOSITORY: https://github.com/OWNER/kdoctor
    KDOCTOR_TAG: v0.1.0
  script:
    - cargo install --locked --git "$KDOCTOR_REPOSITORY" --tag "$KDOCTOR_TAG"
    - kdoctor scan . --fail-on warning --format gitlab --output gl-code-quality-report.json
  artifacts:
    when: always
    reports:
      codequality: gl-code-quality-report.json
