//! The usual report fits on one screen whatever the input, and hides nothing that was not read or checked.

use crate::cases::case_files;
use crate::sandbox::{NEW, OLD, Run, Sandbox, fleet, kdoctor, testdata, text};

fn assert_fits(run: &Run) {
    let limit = if run.code == 0 { 24 } else { 40 };
    let lines: Vec<&str> = run.stdout.lines().collect();
    assert!(lines.len() <= limit, "{}", run.stdout);
    let closing = lines[lines.len().saturating_sub(16)..].join("\n");
    assert!(
        closing.contains("Comes back after a restart:")
            || run.stdout.starts_with("Objects and files"),
        "{}",
        run.stdout
    );
    if run.code == 1 {
        assert!(
            closing.contains("Cause: ") && closing.contains("Next: "),
            "{}",
            run.stdout
        );
    }
}

#[test]
fn every_sample_fits() {
    for file in case_files() {
        assert_fits(&Run::of(
            kdoctor(&testdata())
                .arg("scan")
                .arg(file.with_extension("")),
        ));
    }
}

#[test]
fn many_clusters_fit_together() {
    assert_fits(&Run::of(
        kdoctor(&testdata()).args(["scan", "field", "wrong"]),
    ));
}

#[test]
fn fifty_workers() {
    let moved = fleet("kubeadm/stock-moved", 50).run("scan fleet");
    assert_fits(&moved);
    let cause = format!("cp1 was {OLD} and is now {NEW}");
    assert_eq!(moved.stdout.matches(&cause).count(), 1);
    insta::assert_snapshot!(moved.stdout);
    assert_fits(&fleet("kubeadm/stock", 50).run("scan fleet"));
}

#[test]
fn a_repository() {
    let run = Run::of(kdoctor(&testdata().join("repository")).args(["scan", "."]));
    assert_fits(&run);
    insta::assert_snapshot!(run.stdout);
}

#[test]
fn verbose_has_every_finding() {
    let sandbox = Sandbox::with("kubeadm/stock-moved");
    let report = sandbox.run("scan node --verbose").stdout;
    for finding in sandbox.scan("node").findings() {
        let place = &finding["locations"][0];
        let location = format!(
            "{}:{}:{}",
            text(&place["path"]),
            place["line"],
            place["column"]
        );
        assert!(report.contains(&location), "{location}");
    }
    insta::assert_snapshot!(report);
}

#[test]
fn what_was_not_read_checked_or_used_is_said_however_much_there_is() {
    let sandbox = Sandbox::with("kubeadm/worker");
    let (mut config, mut arguments) = (
        String::new(),
        String::from("node stray --config kdoctor.toml"),
    );
    for number in 1..=30 {
        config += &format!("[[ignore]]\naddress = '10.99.0.{number}'\nreason = 'gone'\n");
        arguments += &format!(" --move 10.98.0.{number}=10.97.0.{number}");
        sandbox.write(
            format!("stray/{number}.yaml"),
            "apiVersion: v1\nkind: ConfigMap\ndata: [",
        );
    }
    sandbox.write("kdoctor.toml", config);
    let run = sandbox.run(&format!("scan {arguments}"));
    assert_fits(&run);

    let report = run.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    let json = sandbox.scan(&arguments).json();
    assert!(!json["unchecked"][0].is_null());
    for unchecked in json["unchecked"].as_array().unwrap() {
        assert!(report.contains(text(&unchecked["needs"])), "{report}");
    }
    for heading in ["Not read:", "Ignores that no longer match:"] {
        let (_, list) = report.split_once(heading).unwrap();
        let (shown, _) = list.split_once(" more; --verbose shows them").unwrap();
        let counted: usize = shown.rsplit(' ').next().unwrap().parse().unwrap();
        let named = shown.matches("stray/").count() + shown.matches("10.99.0.").count();
        assert_eq!(named + counted, 30, "{}", run.stdout);
    }
    let verbose = sandbox.run(&format!("scan {arguments} --verbose")).stdout;
    assert_eq!(verbose.matches("10.99.0.").count(), 30);
}
