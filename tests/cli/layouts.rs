//! A user's own layouts, and the files that a user's own rules name, through `--rules` alone.

use crate::sandbox::{NEW, OLD, Run, Sandbox, testdata, text};

const LAYOUT: &str = "own/tinykube.toml";
const RULE_HEAD: &str = "title = 't'\nwhen = ['restart']\nrisk = 'r'\nfix = 'f'\n";

fn write_rule(sandbox: &Sandbox, id: &str, role: &str, selector: &str) {
    let rule = format!("id = '{id}'\nrole = '{role}'\n{RULE_HEAD}match = [{{ {selector} }}]\n");
    sandbox.write(format!("own/{id}.toml"), rule);
}

/// A node of a made-up distribution at 10.4.0.7, with its layout and two rules in `own/`.
fn tinykube() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy("formats/layout-1.toml", LAYOUT);
    write_rule(
        &sandbox,
        "tinykube-listen-address",
        "bind",
        "program = 'tinykube', settings = 'listen-address'",
    );
    write_rule(
        &sandbox,
        "tinykube-peer-address",
        "dial",
        "kind = 'TinykubePeers', path = 'peers'",
    );
    sandbox
        .write(
            "node/etc/tinykube/config.yaml",
            "token: HUSH\nlistenAddress: 10.4.0.7\n",
        )
        .write(
            "node/etc/systemd/system/tinykube.service",
            "[Service]\nExecStart=/usr/bin/tinykube\n",
        )
        .write(
            "node/var/lib/tinykube/peers.json",
            r#"{"peers": ["10.4.0.7:7000"]}"#,
        );
    sandbox
}

fn places(run: &Run, rule: &str) -> Vec<String> {
    let mut places = Vec::new();
    for finding in run
        .findings()
        .iter()
        .filter(|finding| finding["rule"] == rule)
    {
        let location = &finding["locations"][0];
        places.push(format!(
            "{} {}:{}",
            text(&finding["state"]),
            text(&location["path"]),
            location["line"]
        ));
    }
    places
}

#[test]
fn a_made_up_distribution_is_scanned_healthy_and_moved() {
    let sandbox = tinykube();
    let healthy = sandbox.scan("node --rules own --address 10.4.0.7/24");
    assert_eq!(healthy.code, 0, "{}", healthy.stderr);
    assert_eq!(healthy.json()["nodes"][0]["distribution"], "tinykube");
    assert_eq!(
        healthy.lines("fragile"),
        ["tinykube-listen-address:2", "tinykube-peer-address:1"]
    );

    let moved = sandbox.scan("node --rules own --address 10.4.0.8/24");
    assert_eq!(moved.code, 1);
    assert_eq!(moved.lines("broken"), healthy.lines("fragile"));
    assert_eq!(moved.findings()[0]["current"], "10.4.0.8");

    // A variable overrides the file, as the layout's `env_prefix` says.
    let drop_in = "[Service]\nEnvironment=TINYKUBE_LISTEN_ADDRESS=10.4.0.8\n";
    sandbox.write(
        "node/etc/systemd/system/tinykube.service.d/ip.conf",
        drop_in,
    );
    let overridden = sandbox.scan("node --rules own --address 10.4.0.8/24");
    assert!(
        !overridden
            .rules("broken")
            .contains(&"tinykube-listen-address".into())
    );
}

#[test]
fn a_made_up_distribution_is_collected() {
    let sandbox = tinykube();
    let collect = "collect bundle --root node --address 10.4.0.8/24 --hostname n1";
    assert_eq!(sandbox.run(collect).code, 2);
    assert_eq!(sandbox.run(&format!("{collect} --rules own")).code, 0);
    let node = sandbox.scan("node --rules own --address 10.4.0.8/24 --hostname n1");
    assert_eq!(node.lines("broken").len(), 2);
    assert_eq!(
        sandbox.scan("bundle --rules own").substance(),
        node.substance()
    );
    assert!(
        !sandbox
            .read("bundle/root/etc/tinykube/config.yaml")
            .contains("HUSH")
    );
}

#[test]
fn the_manual_shows_the_layout_that_is_tested() {
    let manual = std::fs::read_to_string(testdata().join("../docs/layouts.md")).unwrap();
    assert!(manual.contains(&tinykube().read(LAYOUT)));
}

#[test]
fn a_folder_may_hold_only_layouts_and_a_folder_called_layouts_may_hold_rules() {
    let sandbox = Sandbox::new();
    sandbox
        .copy("formats/layout-1.toml", "alone/tinykube.toml")
        .copy("formats/rule-1.toml", "own/layouts/database.toml");
    for command in ["rules list", "rules test", "explain etcd-listen-address"] {
        let run = sandbox.run(&format!("{command} --rules alone --rules own"));
        assert_eq!(run.code, 0, "{command}: {}", run.stderr);
    }
    assert!(sandbox.run("rules test own").stdout.starts_with("1 rule,"));
}

#[test]
fn a_mistake_in_a_layout_is_reported_with_its_line() {
    let mistakes = [
        ("format = 1", "format = 2", "1: layout format 2 is newer"),
        (
            "default_ranges",
            "default_range",
            "4: unknown key `default_range`; did you mean `default_ranges`?",
        ),
        (
            "format = 1",
            "extends = 'kubeadn'",
            "1: unknown layout `kubeadn`; did you mean `kubeadm`?",
        ),
        (
            "format = 1",
            "replaces = ['k3z']",
            "1: unknown layout `k3z`",
        ),
        (
            "[\"/etc/tinykube\"]",
            "['etc/tinykube']",
            "3: `detect` takes absolute paths",
        ),
        (
            "reader = \"yaml\"",
            "setting = 'x'",
            "17: `setting` applies only with",
        ),
        (
            "reader = \"yaml\"",
            "reader = 'ca'",
            "18: `kind` does not apply",
        ),
        (
            "env_prefix = \"TINYKUBE_\"",
            "config_only = true",
            "13: `config_only` applies only with `config`",
        ),
        (
            "name = \"tinykube\"\nenv",
            "name = 'kubelet'\nenv",
            "12: the program `kubelet` is described already",
        ),
        (
            "program = \"tinykube\", ",
            "",
            "22: `settings` needs `program`",
        ),
    ];
    for (old, new, expected) in mistakes {
        let run = tinykube()
            .replace(LAYOUT, old, new)
            .scan("node --rules own");
        assert_eq!(run.code, 2, "{new}");
        assert!(
            run.stderr.contains(&format!("{LAYOUT}:{expected}")),
            "{}",
            run.stderr
        );
    }
}

#[test]
fn a_layout_that_replaces_a_built_in_one_must_keep_what_the_code_asks_for() {
    let sandbox = Sandbox::with("kubeadm/stock");
    let kubespray = include_str!("../../rules/layouts/kubespray.toml");
    sandbox.write("own/kubespray.toml", kubespray);
    assert_eq!(sandbox.scan("node --rules own").code, 0);

    let renamed = kubespray.replace("etcd-events", "events");
    sandbox.write("own/kubespray.toml", renamed);
    let run = sandbox.run("scan node --rules own");
    assert_eq!(run.code, 2);
    assert!(
        run.stderr
            .contains("`etcd-events`, and no layout names that program"),
        "{}",
        run.stderr
    );
}

#[test]
fn a_layout_extends_a_built_in_one_through_every_level() {
    let sandbox = Sandbox::new();
    let layout = "name = 'ours'\ndetect = ['/etc/ours']\nextends = 'kubespray'\n\
                  file = [{ path = '/etc/ours/**/*.yaml', kind = 'Ours' }]";
    write_rule(&sandbox, "ours-address", "dial", "kind = 'Ours'");
    let deep = "node/etc/ours/1/2/3/4/5/6/7/8/9/10";
    sandbox
        .write("own/layouts/ours.toml", layout)
        .write(format!("{deep}/a.yaml"), "server: 10.4.0.7")
        .write(format!("{deep}/a.old"), "server: 10.4.0.6")
        .write(
            "node/etc/kubeadm/a.yaml",
            "{kind: ClusterConfiguration, controlPlaneEndpoint: 10.4.0.9}",
        );
    let run = sandbox.scan("node --rules own");
    assert_eq!(run.json()["nodes"][0]["distribution"], "ours");
    assert_eq!(
        places(&run, "ours-address"),
        [format!("fragile {deep}/a.yaml:1")]
    );
    assert!(run.stdout.contains("node/etc/kubeadm/a.yaml"));
}

#[test]
fn a_file_that_only_a_users_rule_names_is_read_and_collected() {
    let sandbox = Sandbox::with("kubeadm/stock-moved");
    write_rule(
        &sandbox,
        "app-address",
        "dial",
        "file = '/etc/myapp/app.yaml', path = 'db.host'",
    );
    write_rule(
        &sandbox,
        "env-address",
        "dial",
        "file = '/etc/default/myapp', kind = 'Environment', path = 'DB'",
    );
    write_rule(
        &sandbox,
        "greedy",
        "dial",
        "file = '/etc/kubernetes/pki/*.key'",
    );
    sandbox
        .write(
            "node/root/etc/myapp/app.yaml",
            format!("db:\n  password: HUSH\n  host: {OLD}\n"),
        )
        .write("node/root/etc/default/myapp", format!("DB={OLD}\n"))
        .write("node/root/etc/kubernetes/pki/ca.key", OLD);
    let collected = sandbox.run(&format!(
        "collect bundle --root node/root --address {NEW}/24 --rules own"
    ));
    assert_eq!(collected.code, 0, "{}", collected.stderr);
    for input in ["node", "bundle"] {
        let run = sandbox.scan(&format!("{input} --rules own"));
        assert_eq!(
            places(&run, "app-address"),
            [format!("broken {input}/root/etc/myapp/app.yaml:3")]
        );
        assert_eq!(
            places(&run, "env-address"),
            [format!("broken {input}/root/etc/default/myapp:1")]
        );
    }
    assert!(
        !sandbox
            .read("bundle/root/etc/myapp/app.yaml")
            .contains("HUSH")
    );
    assert!(
        !sandbox
            .path("bundle/root/etc/kubernetes/pki/ca.key")
            .exists()
    );
}

#[test]
fn what_is_taken_from_etcd_follows_from_the_rules() {
    let sandbox = Sandbox::with("incidents/s1-api-down");
    let extract = |bundle: &str, flags: &str| {
        assert_eq!(
            sandbox
                .run(&format!("collect {bundle} --root node/root {flags}"))
                .code,
            0
        );
        sandbox.read(&format!(
            "{bundle}/root/var/lib/etcd/member/snap/db.kdoctor.json"
        ))
    };
    let plain = extract("plain", "");
    assert!(plain.contains("kubeadm-config") && !plain.contains("jws-"));
    assert!(!plain.contains("kubernetes.io/arch"));
    write_rule(
        &sandbox,
        "arch",
        "dial",
        r#"kind = 'Node', path = 'metadata.labels["kubernetes.io/arch"]'"#,
    );
    assert!(extract("more", "--rules own").contains("kubernetes.io/arch"));
}
