//! The scan of the GitLab example.

use crate::{bash, exits, half_done_change, read, repository, yaml};

#[test]
fn a_failed_job_leaves_the_report_that_it_declares() {
    let job = &yaml("deploy/gitlab/code-quality.yml")["kdoctor"];
    let scan = job["script"]
        .as_sequence()
        .unwrap()
        .last()
        .unwrap()
        .as_str()
        .unwrap();
    let change = half_done_change();
    let mut job_run = bash(change.path());
    exits(&job_run.args(["-c", scan]).output().unwrap(), 0);
    exits(
        &job_run
            .env("CI_MERGE_REQUEST_DIFF_BASE_SHA", "HEAD~")
            .output()
            .unwrap(),
        1,
    );

    let top = repository("stock-moved", "cp1");
    exits(&bash(top.path()).args(["-c", scan]).output().unwrap(), 1);

    let report = read(
        top.path()
            .join(job["artifacts"]["reports"]["codequality"].as_str().unwrap()),
    );
    let issues: Vec<serde_json::Value> = serde_json::from_str(&report).unwrap();
    let etcd = issues
        .iter()
        .find(|issue| issue["check_name"] == "etcd-listen-address")
        .unwrap();
    assert_eq!(
        etcd["location"]["path"],
        "cp1/root/etc/kubernetes/manifests/etcd.yaml"
    );
}
