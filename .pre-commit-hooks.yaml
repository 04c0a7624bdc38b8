# Findings compare files with each other, so a hook scans the repository and not only the staged files.
- id: kdoctor
  name: kdoctor
  description: Finds pinned addresses in Kubernetes configuration. Builds kdoctor with cargo.
  language: rust
  # Without this, pre-commit takes any cargo on the PATH, however old.
  language_version: "1.95"
  entry: kdoctor scan . --tracked
  pass_filenames: false
  always_run: true

# A hook in Python would have pip build this repository, which needs Rust. So uvx fetches the wheel.
- id: kdoctor-wheel
  name: kdoctor
  description: Finds pinned addresses in Kubernetes configuration. Runs the released wheel with uvx.
  language: system
  entry: uvx --from kdoctor-cli==0.1.0 kdoctor scan . --tracked
  pass_filenames: false
  always_run: true

- id: kdoctor-system
  name: kdoctor
  description: Finds pinned addresses in Kubernetes configuration. Runs the kdoctor on your PATH.
  language: system
  entry: kdoctor scan . --tracked
  pass_filenames: false
  always_run: true
