//! The report for a pull request or a ticket, and its diagram.

use crate::sandbox::{Sandbox, fleet};

fn diagram(report: &str) -> &str {
    let (_, rest) = report.split_once("```mermaid\n").unwrap();
    rest.split_once("```").unwrap().0
}

#[test]
fn three_swapped_control_planes() {
    let run = Sandbox::with("incidents/s4-swapped").run("scan node --format markdown");
    assert_eq!(run.code, 1);
    insta::assert_snapshot!(run.stdout);
}

#[test]
fn a_fleet_is_folded_and_only_a_stale_link_is_marked() {
    let moved = fleet("kubeadm/stock-moved", 50).run("scan fleet --format markdown");
    insta::assert_snapshot!(diagram(&moved.stdout));
    let healthy = fleet("kubeadm/stock", 2).run("scan fleet --format markdown");
    assert!(!diagram(&healthy.stdout).contains("-.->"));
}

#[test]
fn a_name_is_never_markup() {
    let sandbox = Sandbox::with("kubeadm/stock-moved");
    sandbox
        .remove("node/root/var/lib/kubelet/pki")
        .write("node/root/etc/hostname", "\"]<img>[a](b)@c");
    let report = sandbox.run("scan node --format markdown").stdout;
    let drawn = diagram(&report);
    assert!(drawn.contains("#34;#93;#60;img#62;") && !drawn.contains("<img"));
    assert!(report.contains("<img>"));
    for line in report.lines() {
        let outside_code: String = line.split('`').step_by(2).collect();
        assert!(
            !outside_code.contains("<img") && !outside_code.contains('@'),
            "{line}"
        );
    }
}
