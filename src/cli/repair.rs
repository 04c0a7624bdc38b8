//! `kdoctor repair`.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use super::dialogue::{self, Terminal};
use super::error::CommandError;
use super::inputs::InputArguments;
use super::output::{complain, confirm, print};
use super::plan::{self, AnswerArguments};
use super::{Outcome, nodes, signals};
use crate::audit::{self, Audit, Config, Options};
use crate::cluster::GivenMove;
use crate::coordinator::{Coordinator, Failure, Operator, Reach};
use crate::input::Fetched;
use crate::quote;
use crate::remote::{Agent, Channel, InProcess, Link, RemoteError, Shell, at_once};
use crate::repair::{Executor, RepairEvent, Scanner, Surroundings, ThisMachine};
use crate::report::repair as report;
use crate::rules::Catalogue;

/// The kubelet may wait five minutes before it starts a container that has kept crashing.
const USUAL_PATIENCE: u64 = 360;

const NOT_WITH_THE_SERVICE: [&str; 11] = [
    "recover", "paths", "nodes", "kind", "moves", "endpoint", "sans", "prevent", "undo", "abandon",
    "without",
];

#[derive(clap::Args)]
pub(super) struct RepairArguments {
    #[command(flatten)]
    inputs: InputArguments,
    #[command(flatten)]
    answers: AnswerArguments,
    /// Do not ask; required without a terminal
    #[arg(long, short)]
    yes: bool,
    /// Bring up on this machine the cluster in this folder or archive: a control plane's /etc/kubernetes and a snapshot of etcd
    #[arg(long, value_name = "BACKUP", conflicts_with_all = ["paths", "nodes", "kind", "undo", "abandon", "prevent", "without", "etcd_from"])]
    recover: Option<PathBuf>,
    /// Take back the last repair
    #[arg(long)]
    undo: bool,
    /// Undo it even if that stops a cluster that serves, or drops later writes
    #[arg(long, requires = "undo")]
    force: bool,
    /// Close an unfinished repair, and keep its backup
    #[arg(long, conflicts_with = "undo")]
    abandon: bool,
    /// Give up a wait after this long
    #[arg(long, value_name = "SECONDS", env = "KDOCTOR_WAIT", default_value_t = USUAL_PATIENCE)]
    wait: u64,
    /// Install a systemd unit that repairs this node at each boot, when its new address is certain
    #[arg(long, conflicts_with_all = NOT_WITH_THE_SERVICE)]
    install_service: bool,
    /// Remove that unit
    #[arg(long, conflicts_with_all = NOT_WITH_THE_SERVICE, conflicts_with = "install_service")]
    remove_service: bool,
    /// What that unit runs
    #[arg(long, hide = true, conflicts_with_all = NOT_WITH_THE_SERVICE)]
    at_boot: bool,
}

/// The command line, with what it has loaded.
struct Setup<'a> {
    arguments: &'a RepairArguments,
    options: Options,
    catalogue: Catalogue,
    config: Config,
}

/// How each kind of link brings its node's files.
trait Fetch: Channel + Sized {
    fn bundles(links: &mut [Link<Self>]) -> Result<Vec<Fetched>, Failure>;
}

impl Fetch for Shell {
    fn bundles(links: &mut [Link<Self>]) -> Result<Vec<Fetched>, Failure> {
        let bundles = at_once(links, |link| {
            link.collect().map(|bundle| Fetched {
                bundle: Ok(bundle.into()),
                node: link.node.clone(),
            })
        });
        Ok(bundles.into_iter().collect::<Result<_, _>>()?)
    }
}

/// This node is scanned in place.
impl Fetch for InProcess<'_> {
    fn bundles(_: &mut [Link<Self>]) -> Result<Vec<Fetched>, Failure> {
        Ok(Vec::new())
    }
}

impl<C: Fetch> Operator<C> for Setup<'_> {
    fn scan(&self, links: &mut [Link<C>], moves: &[GivenMove]) -> Result<Audit<'_>, Failure> {
        let options = Options {
            fetched: C::bundles(links)?,
            moves: moves.to_vec(),
            ..self.options.clone()
        };
        let inputs = &self.arguments.inputs;
        Ok(plan::scan(inputs, &options, &self.catalogue, &self.config)?)
    }

    fn scan_again(&self, links: &mut [Link<C>], moves: &[GivenMove]) -> Result<Audit<'_>, Failure> {
        let options = Options {
            fetched: C::bundles(links)?,
            moves: moves.to_vec(),
            skips_etcd: self.options.skips_etcd,
            ..Options::default()
        };
        let audit = audit::run(&options, &self.catalogue, &self.config)?;
        self.arguments.inputs.require_read(&audit)?;
        Ok(audit)
    }

    fn hear(&self, event: RepairEvent) {
        self.say(&report::progress(&event));
    }

    fn is_interrupted(&self) -> bool {
        signals::is_interrupted()
    }

    fn now(&self) -> SystemTime {
        SystemTime::now()
    }
}

impl Terminal for Setup<'_> {
    fn say(&self, text: &str) {
        print(text).ok();
    }

    fn complain(&self, text: &str) {
        complain(text);
    }

    fn confirm(&self, question: &str) -> Result<(), CommandError> {
        confirm(self.arguments.yes || self.arguments.at_boot, question)?;
        signals::catch().map_err(CommandError::Signals)
    }
}

/// An error from here is a refusal, and nothing has changed. Once a change has begun, a failure is an [`Outcome`].
pub(super) fn run(arguments: &RepairArguments) -> Result<Outcome, CommandError> {
    let inputs = &arguments.inputs;
    let machine = (!inputs.remote.is_given())
        .then(ThisMachine::as_root)
        .transpose()?;
    inputs.remote.require_node()?;
    let (options, catalogue, config) = inputs.load_without_nodes()?;
    if let Some((name, _)) = options.renames.first() {
        return Err(CommandError::MoveOfName(name.clone()));
    }
    let setup = Setup {
        arguments,
        options,
        catalogue,
        config,
    };
    let Some(machine) = machine else {
        if !arguments.undo && !arguments.abandon {
            mend_kinds_balancer(arguments)?;
        }
        let settings = nodes::settings(
            inputs.rule_folders(),
            &setup.config.text,
            setup.options.skips_etcd,
            arguments.wait,
        )?;
        let links = inputs
            .remote
            .connect(&settings, Ok)?
            .into_iter()
            .map(|(_, link)| link);
        let reach = Reach::Nodes(format!(" {}", quote::words(inputs.remote.words())));
        return setup.lead(reach, links.collect::<Result<_, _>>()?);
    };

    let around = Surroundings {
        system: &machine,
        patience: Duration::from_secs(arguments.wait),
        progress: &|event| setup.say(&report::progress(&event)),
        is_interrupted: &signals::is_interrupted,
    };
    let scanner = Scanner {
        catalogue: &setup.catalogue,
        config: &setup.config,
        skips_etcd: setup.options.skips_etcd,
    };
    let executor = Executor::new(around, scanner)?;
    if arguments.install_service || arguments.remove_service {
        return change_service(arguments, &executor);
    }
    let reach = if inputs.paths.is_empty() {
        Reach::ThisNode
    } else {
        Reach::WithBundles
    };
    let agent = Agent::new(around, scanner).holding(executor);
    setup.lead(reach, vec![Link::new("", InProcess::new(agent))])
}

impl Setup<'_> {
    fn lead<C: Fetch>(&self, reach: Reach, links: Vec<Link<C>>) -> Result<Outcome, CommandError> {
        let arguments = self.arguments;
        let coordinator = &mut Coordinator::new(self, reach, links);
        let outcome = if arguments.undo {
            dialogue::undo(coordinator, arguments.force, self)
        } else if arguments.abandon {
            dialogue::abandon(coordinator, self)
        } else {
            let mut request = arguments.answers.request(&self.options.moves);
            request.is_unattended = arguments.at_boot;
            request.recover = arguments.recover.as_ref().map(|path| {
                std::path::absolute(path)
                    .unwrap_or(path.clone())
                    .to_string_lossy()
                    .into_owned()
            });
            let patience = Duration::from_secs(arguments.wait);
            dialogue::repair(coordinator, &request, patience, self)
        };
        outcome.map_err(CommandError::Refused)
    }
}

fn mend_kinds_balancer(arguments: &RepairArguments) -> Result<(), CommandError> {
    let Some(cluster) = arguments.inputs.remote.kind_cluster()? else {
        return Ok(());
    };
    let name = match cluster.check_balancer() {
        Err(RemoteError::BalancerEmptied(name)) => name,
        other => return Ok(other?),
    };
    print(&format!(
        "{name} has lost its listener and its backends, so no node reaches the API.\n"
    ))?;
    confirm(arguments.yes, "Write them again?")?;
    cluster.fill_balancer(&name)?;
    print(&format!("  wrote both files in {name}\n"))
}

fn change_service(
    arguments: &RepairArguments,
    executor: &Executor,
) -> Result<Outcome, CommandError> {
    let said = if arguments.remove_service {
        executor.remove_service()?
    } else {
        let program = std::env::current_exe().map_err(|error| CommandError::Read {
            path: "kdoctor's own program".into(),
            error,
        })?;
        executor.install_service(&program.to_string_lossy())?
    };
    print(&format!("{said}\n"))?;
    Ok(Outcome::Clean)
}
