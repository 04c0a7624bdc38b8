//! `kdoctor fix`, and the plan that shows its changes beforehand.

use std::os::unix::fs::PermissionsExt;

use crate::repositories::commit;
use crate::sandbox::Sandbox;

const OLD: &str = "10.0.0.12";
const NEW: &str = "10.0.0.32";

/// A repository with these files, in which `@` is cp2's address.
fn repository(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "hosts.ini",
        format!("[masters]\ncp1 ansible_host=10.0.0.11\ncp2 ansible_host={OLD}\n"),
    );
    for (path, text) in files {
        sandbox.write(path, text.replace('@', OLD));
    }
    commit(&sandbox);
    sandbox
}

fn renumbered(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = repository(files);
    sandbox.replace("hosts.ini", OLD, NEW);
    sandbox
}

#[test]
fn what_depends_on_the_old_text_is_left_for_a_person() {
    let files = [
        (
            "pod.yaml",
            "kind: Pod\nmetadata: {name: a}\nspec:\n  containers:\n  - {name: a, image: '@:5000/a:1'}\n",
        ),
        (
            "kubeadm.yaml",
            "kind: ClusterConfiguration\napiServer:\n  extraArgs:\n  - {name: service-account-issuer, value: 'https://@:6443'}\n",
        ),
        ("app.yaml", "kind: App\nmetadata: {name: a}\nserver: '@'\n"),
        ("plain.sh", "ssh @\n# cp2 was @\n"),
        (
            ".rules/app.toml",
            "id = 'app'\ntitle = 'An app dials a node'\nrole = 'dial'\nwhen = ['restart']\nrepair = 'by-hand'\n\
          risk = 'It stops.'\nfix = 'Run appctl.'\n[[match]]\nkind = 'App'\npath = 'server'\n",
        ),
    ];
    for (sandbox, change) in [
        (renumbered(&files), "--since HEAD".to_owned()),
        (repository(&files), format!("--move {OLD}={NEW}")),
    ] {
        let run = sandbox.run(&format!("fix --rules .rules {change}"));
        assert_eq!(run.code, 1, "{}{}", run.stdout, run.stderr);
        let (_, left) = run.stdout.split_once("Left for you").unwrap();
        for path in ["pod.yaml", "kubeadm.yaml", "app.yaml"] {
            assert!(
                sandbox.read(path).contains(OLD) && left.contains(path),
                "{path}: {}",
                run.stdout
            );
        }
        assert!(left.contains("appctl"), "{left}");
        assert_eq!(
            sandbox.read("plain.sh"),
            format!("ssh {NEW}\n# cp2 was {OLD}\n")
        );
    }
}

#[test]
fn a_move_to_ipv6_keeps_a_url_whole_and_leaves_an_a_record() {
    let sandbox = repository(&[
        ("api.sh", "curl https://@:6443\n"),
        ("dns.zone", "cp2 IN A @\n"),
    ]);
    let run = sandbox.run(&format!("fix --move {OLD}=fd00::32"));
    assert_eq!(sandbox.read("api.sh"), "curl https://[fd00::32]:6443\n");
    assert_eq!(sandbox.read("dns.zone"), format!("cp2 IN A {OLD}\n"));
    assert!(
        run.code == 1 && run.stdout.contains("DNS record"),
        "{}",
        run.stdout
    );
}

#[test]
fn neither_the_plan_nor_the_fix_shows_a_secret() {
    let sandbox = renumbered(&[
        (".env", "DB_HOST=@\nDB_PW=HUSH\n"),
        ("dump.sh", "mysql -h @ -pHUSH db\ncurl http://@/hook/HUSH\n"),
    ]);
    for command in ["plan . --since HEAD", "fix --since HEAD"] {
        assert!(sandbox.read(".env").contains(OLD));
        let shown = sandbox.run(command).stdout;
        assert!(
            shown.contains(&format!("DB_HOST={NEW}")) && !shown.contains("HUSH"),
            "{shown}"
        );
    }
    assert_eq!(sandbox.read(".env"), format!("DB_HOST={NEW}\nDB_PW=HUSH\n"));
}

#[test]
fn a_file_keeps_its_mode_and_every_other_byte_or_is_named() {
    let saved = |address: &str| [b"\xef\xbb\xbfrem caf\xe9\r\nping ", address.as_bytes()].concat();
    let utf16: Vec<u8> = format!("\u{feff}ping {OLD}\r\n")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let sandbox = repository(&[]);
    sandbox.write("a.bat", saved(OLD)).write("b.ps1", &utf16);
    std::fs::set_permissions(sandbox.path("a.bat"), PermissionsExt::from_mode(0o750)).unwrap();
    let run = sandbox.run(&format!("fix --move {OLD}={NEW}"));
    assert_eq!(std::fs::read(sandbox.path("a.bat")).unwrap(), saved(NEW));
    assert_eq!(
        sandbox
            .path("a.bat")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o750
    );
    assert_eq!(std::fs::read(sandbox.path("b.ps1")).unwrap(), utf16);
    assert!(
        run.code == 1 && run.stdout.contains("UTF-16"),
        "{}",
        run.stdout
    );
}

#[test]
fn a_swap_is_made_once() {
    let sandbox = repository(&[("both.sh", "ssh 10.0.0.11\nssh @\n")]);
    let run = sandbox.run(&format!(
        "fix --move 10.0.0.11={OLD} --move {OLD}=10.0.0.11"
    ));
    assert_eq!(run.code, 0, "{}", run.stdout);
    assert_eq!(
        sandbox.read("both.sh"),
        format!("ssh {OLD}\nssh 10.0.0.11\n")
    );
}

#[test]
fn a_mended_clash_is_not_brought_back() {
    let sandbox = repository(&[
        (
            "hosts.ini",
            "[masters]\ncp1 ansible_host=@\ncp2 ansible_host=@\n",
        ),
        ("cp1.sh", "ssh @\n"),
    ]);
    sandbox.replace(
        "hosts.ini",
        &format!("cp2 ansible_host={OLD}"),
        &format!("cp2 ansible_host={NEW}"),
    );
    let run = sandbox.run("fix --since HEAD");
    assert_eq!(
        (run.code, run.stdout.as_str()),
        (0, "Changed nothing. Nothing is left.\n")
    );
}

#[test]
fn it_refuses_without_a_change_and_on_a_nodes_files() {
    assert_eq!(repository(&[]).run("fix").code, 2);
    let run = Sandbox::with("kubeadm/stock").run("fix node --move 192.168.64.2=192.168.64.3");
    assert!(
        run.code == 2 && run.stderr.contains("kdoctor repair"),
        "{}",
        run.stderr
    );
}

#[test]
fn the_readmes_pull_request_runs_as_it_is_shown() {
    let readme = include_str!("../../README.md");
    let (_, story) = readme.split_once("## A pull request").unwrap();
    let (story, _) = story.split_once("\n## ").unwrap();
    let sandbox = Sandbox::new();
    sandbox.copy("repository", "testdata/repository");
    commit(&sandbox);
    sandbox.replace(
        "testdata/repository/inventory/hosts.ini",
        "192.168.40.12",
        "192.168.40.32",
    );
    let (mut printed, mut commands) = (String::new(), Vec::new());
    for block in story.split("```").skip(1).step_by(2) {
        if let Some(shown) = block.strip_prefix("text\n") {
            for part in shown.split("…\n") {
                assert!(printed.contains(part), "{part}\n{printed}");
            }
        }
        for line in block
            .lines()
            .filter_map(|line| line.strip_prefix("kdoctor "))
        {
            let (command, code) = line.split_once("   # exits ").unwrap();
            let run = sandbox.run(command);
            assert_eq!(run.code.to_string(), code);
            printed = run.stdout;
            commands.push(command);
        }
    }
    assert!(commands.last().unwrap().starts_with("fix "));
    assert_eq!(sandbox.run(commands[0]).code, 0);
}
