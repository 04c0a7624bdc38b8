//! The machine formats, the exit codes and colour.

use crate::sandbox::{Run, Sandbox};

#[test]
fn the_machine_formats() {
    let sandbox = Sandbox::with("kubeadm/worker-node-ip-stale");
    insta::assert_snapshot!("json", sandbox.scan("node").stdout);
    insta::assert_snapshot!(
        "gitlab",
        sandbox
            .run("scan node --format gitlab --path-prefix nodes/")
            .stdout
    );
    let sarif = sandbox.run("scan node --format sarif").json();
    let (run, result) = (&sarif["runs"][0], &sarif["runs"][0]["results"][0]);
    assert_eq!(
        run["tool"]["driver"]["rules"][result["ruleIndex"].as_u64().unwrap() as usize]["id"],
        result["ruleId"]
    );
    insta::assert_snapshot!("sarif-results", format!("{:#}", run["results"]));
}

#[test]
fn metrics_replace_earlier_metrics_even_inside_an_input() {
    let sandbox = Sandbox::with("kubeadm/worker-node-ip-stale");
    for _ in 0..2 {
        assert_eq!(
            sandbox
                .run("scan node --format prometheus -o node/root/kdoctor.prom")
                .code,
            1
        );
    }
    insta::assert_snapshot!("prometheus", sandbox.read("node/root/kdoctor.prom"));
}

#[test]
fn a_failed_scan_says_so_in_sarif_and_still_has_results() {
    let run = Sandbox::new().run("scan nowhere --format sarif");
    let log = &run.json()["runs"][0];
    assert_eq!(
        (
            run.code,
            &log["invocations"][0]["executionSuccessful"],
            log["results"].to_string()
        ),
        (2, &false.into(), "[]".into())
    );
}

#[test]
fn sarif_counts_the_unread_files_that_it_does_not_name() {
    let sandbox = Sandbox::with("kubeadm/stock");
    for number in 0..1003 {
        let path = format!("node/root/etc/kubernetes/manifests/{number}.yaml");
        sandbox.write(path, "kind: Pod\nvalue: a\n\timage: a\n");
    }
    let sarif = sandbox.run("scan node --format sarif").stdout;
    assert_eq!(sarif.matches(".yaml was not read").count(), 1000);
    assert!(sarif.contains("More files were not read: 3."));
}

#[test]
fn with_an_output_file_the_terminal_gets_the_human_report() {
    let sandbox = Sandbox::with("kubeadm/stock-moved");
    let run = sandbox.run("scan node --format sarif --output out.sarif");
    assert_eq!((run.code, run.stdout), (1, sandbox.run("scan node").stdout));
    assert_eq!(
        sandbox.read("out.sarif"),
        sandbox.run("scan node --format sarif").stdout
    );
    assert_eq!(sandbox.run("scan node --output missing/out.txt").code, 2);
}

#[test]
fn fail_on_and_when_pick_the_exit_code() {
    let sandbox = Sandbox::with("kubeadm/annotations-stale");
    for (arguments, code) in [
        ("", 1),
        ("--when upgrade", 1),
        ("--when restart", 0),
        ("--when restart --fail-on warning", 1),
        ("--fail-on never", 0),
        ("--fail-on x", 2),
    ] {
        assert_eq!(
            sandbox.run(&format!("scan node {arguments}")).code,
            code,
            "{arguments}"
        );
    }
}

#[test]
fn colour_is_only_for_those_who_want_it() {
    let sandbox = Sandbox::with("kubeadm/stock-moved");
    let has_colour = |variables: &[&str]| {
        Run::of(
            sandbox
                .command()
                .args(["scan", "node"])
                .envs(variables.iter().map(|name| (name, "1"))),
        )
        .stdout
        .contains('\u{1b}')
    };
    assert_eq!(
        [
            &[][..],
            &["CLICOLOR_FORCE"],
            &["CLICOLOR_FORCE", "NO_COLOR"]
        ]
        .map(has_colour),
        [false, true, false]
    );
}

#[test]
fn completions_and_the_man_page_come_from_the_commands() {
    let sandbox = Sandbox::new();
    assert!(
        sandbox
            .run("completions bash")
            .stdout
            .contains("--write-baseline")
    );
    assert!(sandbox.run("man").stdout.contains(".TH kdoctor"));
    sandbox.run("man pages");
    assert!(sandbox.read("pages/kdoctor-scan.1").contains("baseline"));
}

#[test]
fn no_two_results_of_a_rule_share_a_line_hash() {
    let sandbox = Sandbox::with("incidents/s1-api-down");
    let log = sandbox.run("scan node --format sarif").json();
    let results = log["runs"][0]["results"].as_array().unwrap();
    let mut alerts = std::collections::BTreeSet::new();
    for result in results {
        let file = &result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"];
        let hash = &result["partialFingerprints"]["primaryLocationLineHash"];
        alerts.insert(format!("{} {file} {hash}", result["ruleId"]));
    }
    assert!(results.len() > 10);
    assert_eq!(alerts.len(), results.len());
}
