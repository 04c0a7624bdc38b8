//! A team's own rules: loading them, their mistakes, and their examples.

use crate::sandbox::Sandbox;

const RULE: &str = "rules/own.toml";

fn with_rule(released: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy(&format!("formats/{released}"), RULE);
    sandbox
}

/// Changes a released rule in one place, and expects that it no longer loads.
#[track_caller]
fn assert_refused(released: &str, old: &str, new: &str, expected: &str) {
    let run = with_rule(released)
        .replace(RULE, old, new)
        .run("rules --rules rules");
    assert_eq!(run.code, 2, "{new}");
    assert!(
        run.stderr.contains(&format!("own.toml:{expected}")),
        "{}",
        run.stderr
    );
}

#[test]
fn a_teams_rule_fires_is_listed_and_is_tested() {
    let sandbox = with_rule("rule-1.toml");
    sandbox.write(
        "app.yaml",
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: shop}\ndata: {DB_HOST: 10.4.0.7}\n",
    );
    assert_eq!(
        sandbox.scan("app.yaml").rules("unclassified"),
        ["unclassified-address"]
    );
    let with_rules = sandbox.scan("app.yaml --rules rules");
    assert_eq!(
        with_rules.substance(),
        ["shop-database-address fragile  10.4.0.7"]
    );
    let list = sandbox.run("rules list --rules rules").stdout;
    assert!(list.contains("shop-database-address"));
    assert_eq!(
        sandbox.run("rules test --rules rules").stdout,
        "1 rule, 3 examples, 0 failed\n"
    );
}

#[test]
fn a_released_rule_keeps_its_check() {
    let run = with_rule("rule-1-with-check.toml").run("rules test rules");
    assert_eq!(run.code, 0, "{}{}", run.stdout, run.stderr);
}

#[test]
fn an_example_fails_on_another_state_place_or_replacement() {
    for (expectation, failure) in [
        ("'fragile'", Some("expected fragile, found broken")),
        ("'broken'\nplace = 'exports/shop.yaml'", None),
        (
            "'broken'\nplace = 'exports/shop.yaml:1:59'\nreplacement = '10.4.0.8'",
            None,
        ),
        (
            "'broken'\nplace = 'exports/shop.yaml:1:5'",
            Some("expected the place exports/shop.yaml:1:5, found exports/shop.yaml:1:59"),
        ),
        (
            "'broken'\nreplacement = '10.4.0.9'",
            Some("expected the replacement 10.4.0.9, found 10.4.0.8"),
        ),
    ] {
        let sandbox = with_rule("rule-1.toml");
        sandbox.replace(
            RULE,
            "expect = \"broken\"",
            &format!("expect = {expectation}"),
        );
        let run = sandbox.run("rules test rules");
        assert_eq!(
            run.code,
            i32::from(failure.is_some()),
            "{expectation}: {}",
            run.stdout
        );
        if let Some(failure) = failure {
            assert!(
                run.stdout.contains(&format!("example 2: {failure}")),
                "{}",
                run.stdout
            );
        }
    }
}

#[test]
fn a_placeholder_that_nothing_fills_fails_the_test_and_still_loads() {
    let sandbox = with_rule("rule-1.toml");
    sandbox.replace(RULE, "{current}", "{detail}");
    let run = sandbox.run("rules test rules");
    assert_eq!(run.code, 1);
    assert!(
        run.stdout.contains("nothing fills its {detail}"),
        "{}",
        run.stdout
    );
    assert_eq!(sandbox.run("rules list --rules rules").code, 0);
}

#[test]
fn a_misspelling_names_its_line_and_the_nearest_word() {
    let refused = |old, new, expected| assert_refused("rule-1.toml", old, new, expected);
    refused(
        "role =",
        "rol =",
        "3: unknown key `rol`; did you mean `role`?",
    );
    refused(
        "{current}",
        "{curent}",
        "8: unknown placeholder `curent`; did you mean `current`?",
    );
    refused(
        "fix.fragile",
        "fix.fragil",
        "9: unknown case `fragil`; did you mean `fragile`?",
    );
    refused(
        "\"dial\"",
        "\"DIAL\"",
        "3: unknown value `DIAL`; did you mean `dial`?",
    );
    refused("fix.fragile", "fix.lacks", "9: unknown case `lacks`");
    refused(
        "\"data.DB_HOST\"",
        "\"data[DB_HOST\"",
        "11: in the path `data[DB_HOST`, a `[` has no `]`",
    );
    refused(
        "names = true",
        "supersedes = 'endpoints-adress'",
        "5: unknown rule `endpoints-adress`; did you mean `endpoints-address`?",
    );
}

#[test]
fn a_key_that_would_do_nothing_names_its_line() {
    let refused = |old, new, expected| assert_refused("rule-1.toml", old, new, expected);
    refused(
        "[[match]]",
        "[[given]]\nkind = 'Node'\n[[match]]",
        "11: `given` does not apply",
    );
    refused(
        "[[match]]",
        "[[with.ranges]]\nkind = 'Node'\n[[match]]",
        "11: `with` does not apply",
    );
    refused(
        "name = \"shop\"",
        "key = 'metadata.name'",
        "13: `key` does not apply",
    );
    refused(
        "names = true",
        "check = 'token-keys'",
        "11: `match` does not apply",
    );
    refused(
        "expect = \"quiet\"",
        "expect = 'quiet'\nplace = 'a'",
        "27: `place` does not apply",
    );

    let refused = |old, new, expected| assert_refused("rule-1-with-check.toml", old, new, expected);
    refused(
        "held_by = \"control-plane\"",
        "failover = true",
        "5: `failover` does not apply",
    );
    refused(
        "variant = \"order\"",
        "",
        "3: the check `address-families` needs a `variant`: order, coverage",
    );
    refused(
        "[[with.ranges]]",
        "[[with.range]]",
        "32: unknown parameter `range`; did you mean `ranges`?",
    );
}
