//! Fetches objects through the user's own kubectl. This is a scan's only use of the network.
//!
//! The cluster is asked which kinds it serves, and the [`KindsToFetch`] says which of them are needed. Kinds that go into
//! one file are fetched with one call. A kind that cannot be had is reported by name, and the others still count.

mod process;
mod resource;

use std::time::Instant;

use rayon::ThreadPoolBuilder;
use rayon::prelude::*;

use self::process::{KubectlError, TIMEOUT};
use self::resource::REPORTED_FOLDER;
use super::file::Content;
use super::inputs::{Inputs, LooseFile};
use super::unread::{Unread, UnreadCause};

pub(crate) use resource::{KindsToFetch, Resource, Subset};

/// How many copies of kubectl run at a time.
const PARALLEL_CALLS: usize = 8;

/// The resources whose objects go into one file.
struct Query {
    subset: Subset,
    resources: Vec<Resource>,
}

/// What the cluster says that it serves.
struct Served {
    /// Empty if it did not say.
    resources: Vec<Resource>,
    error: Option<KubectlError>,
}

/// What came of one [`Query`].
#[derive(Default)]
struct QueryOutcome {
    text: Vec<u8>,
    /// Whether any of its resources was listed, even if it has no objects.
    is_answered: bool,
    failures: Vec<(Resource, KubectlError)>,
}

pub(super) fn fetch(wishlist: &dyn KindsToFetch) -> Inputs {
    let served = ask_what_is_served();
    let is_reachable = !served.resources.is_empty();
    if served.error == Some(KubectlError::TimedOut) {
        return nothing_fetched(&KubectlError::TimedOut);
    }
    let queries = plan_queries(wishlist, &served.resources);
    let Some((first, others)) = queries.split_first() else {
        return Inputs::default();
    };
    // The first query runs alone, so that a cluster that is down is asked only once more.
    let mut results = vec![first.fetch(is_reachable)];
    if !is_reachable && let Some(error) = results[0].outage() {
        return nothing_fetched(error);
    }
    results.extend(in_parallel(others, |query| query.fetch(is_reachable)));
    if results.iter().all(|fetched| !fetched.is_answered) {
        let first_failure = results.iter().flat_map(|fetched| &fetched.failures).next();
        return nothing_fetched(first_failure.map_or(&KubectlError::NotServed, |(_, error)| error));
    }

    let mut inputs = Inputs::default();
    inputs.unread.extend(served.gap());
    for (query, fetched) in queries.iter().zip(results) {
        inputs.absorb(fetched.into_inputs(&query.subset));
    }
    inputs
}

fn nothing_fetched(error: &KubectlError) -> Inputs {
    let path = Subset::everything().reported_path();
    Unread::new(path, UnreadCause::NotFetched, error, true).into()
}

fn ask_what_is_served() -> Served {
    let arguments = ["api-resources", "--verbs=list"].map(String::from);
    let reply = process::run(&arguments, Instant::now() + TIMEOUT);
    let table = String::from_utf8_lossy(&reply.output);
    Served {
        resources: table.lines().filter_map(Resource::from_row).collect(),
        error: reply.error,
    }
}

impl Served {
    /// What the report must say if the list of kinds is not complete.
    fn gap(&self) -> Option<Unread> {
        let (cause, reason) = if self.resources.is_empty() {
            let reason = "add-ons' kinds were not checked: the cluster did not say which it serves";
            (UnreadCause::NotFetched, reason)
        } else if self.error.is_some() {
            let reason = "an extension of the API is down, so its kinds were not checked; \
                          `kubectl api-resources` names it";
            (UnreadCause::ExtensionDown, reason)
        } else {
            return None;
        };
        let path = format!("{REPORTED_FOLDER}/api-resources");
        Some(Unread::new(path, cause, reason, false))
    }
}

/// Groups the needed resources by file. The standard ones come first, in the layouts' order.
fn plan_queries(wishlist: &dyn KindsToFetch, served: &[Resource]) -> Vec<Query> {
    let standard = wishlist.standard_resources();
    let mut resources = if served.is_empty() {
        standard.clone()
    } else {
        served.to_vec()
    };
    resources.sort_by_cached_key(|resource| {
        let position = standard.iter().position(|known| known.is(resource));
        (position.unwrap_or(usize::MAX), resource.full_name())
    });
    resources.dedup_by(|a, b| a.is(b));

    let mut queries: Vec<Query> = Vec::new();
    for resource in resources {
        for subset in wishlist.subsets(&resource) {
            match queries.iter_mut().find(|query| query.subset == subset) {
                Some(query) => query.resources.push(resource.clone()),
                None => queries.push(Query {
                    subset,
                    resources: vec![resource.clone()],
                }),
            }
        }
    }
    queries
}

impl Query {
    /// `is_reachable` says that the cluster has answered already, so that a failure is one kind's and not an outage.
    fn fetch(&self, is_reachable: bool) -> QueryOutcome {
        let arguments = self.subset.arguments(&self.resources);
        let reply = process::run(&arguments, Instant::now() + TIMEOUT);
        let Some(error) = &reply.error else {
            return QueryOutcome {
                text: reply.output,
                is_answered: true,
                failures: Vec::new(),
            };
        };
        if let Some(names) = reply.forbidden_resources()
            && let Some(forbidden) = self.resources_named(&names)
        {
            return QueryOutcome {
                is_answered: forbidden.len() < self.resources.len(),
                failures: failing(forbidden, &KubectlError::Forbidden),
                text: reply.output,
            };
        }
        let is_outage = !is_reachable && error.suggests_outage();
        if is_outage || self.resources.len() == 1 {
            return QueryOutcome {
                failures: failing(&self.resources, error),
                ..QueryOutcome::default()
            };
        }
        self.fetch_one_by_one()
    }

    /// `None` if one of the names is not that of a resource of this query.
    fn resources_named(&self, names: &[&str]) -> Option<Vec<&Resource>> {
        let named = |name: &&str| self.resources.iter().find(|own| own.full_name() == *name);
        names.iter().map(named).collect()
    }

    /// Finds out which resources fail, when kubectl's complaint does not show it.
    fn fetch_one_by_one(&self) -> QueryOutcome {
        let deadline = Instant::now() + TIMEOUT;
        let replies = in_parallel(&self.resources, |resource| {
            let arguments = self.subset.arguments(std::slice::from_ref(resource));
            process::run(&arguments, deadline)
        });
        let mut fetched = QueryOutcome::default();
        for (resource, reply) in self.resources.iter().zip(replies) {
            if let Some(error) = reply.error {
                fetched.failures.push((resource.clone(), error));
                continue;
            }
            if fetched.is_answered {
                fetched.text.extend(b"\n---\n");
            }
            fetched.text.extend(reply.output);
            fetched.is_answered = true;
        }
        fetched
    }
}

fn failing<'a>(
    resources: impl IntoIterator<Item = &'a Resource>,
    error: &KubectlError,
) -> Vec<(Resource, KubectlError)> {
    let resources = resources.into_iter();
    resources
        .map(|resource| (resource.clone(), error.clone()))
        .collect()
}

impl QueryOutcome {
    fn outage(&self) -> Option<&KubectlError> {
        let (_, error) = self.failures.first()?;
        (!self.is_answered && error.suggests_outage()).then_some(error)
    }

    fn into_inputs(self, subset: &Subset) -> Inputs {
        let mut inputs = Inputs::default();
        for (resource, error) in &self.failures {
            inputs.unread.extend(not_checked(resource, error));
        }
        if self.is_answered && !self.text.trim_ascii().is_empty() {
            let path = subset.reported_path();
            inputs.files.push(LooseFile {
                has_whole_lists: subset.is_whole(),
                ..LooseFile::named(Content::Memory(self.text.into()), &path, &path)
            });
        }
        inputs
    }
}

/// `None` for a kind that the cluster lacks, since it then has no such objects to check.
fn not_checked(resource: &Resource, error: &KubectlError) -> Option<Unread> {
    let name = resource.full_name();
    let why = match error {
        KubectlError::NotServed => return None,
        KubectlError::Forbidden => "this user is forbidden to list them".to_owned(),
        KubectlError::TimedOut | KubectlError::Unreadable(_) => error.to_string(),
        // The gist would blame the API server, when it may be the kind's conversion webhook that is down.
        _ => format!("run `kubectl get {name} --all-namespaces` to see why"),
    };
    let reason = format!("{} objects were not checked: {why}", resource.kind);
    let path = format!("{REPORTED_FOLDER}/{name}");
    Some(Unread::new(path, UnreadCause::NotFetched, reason, false))
}

/// The work only waits for kubectl, so it has threads of its own, and a call that hangs holds up only one of them.
fn in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    match ThreadPoolBuilder::new().num_threads(PARALLEL_CALLS).build() {
        Ok(pool) => pool.install(|| items.par_iter().with_max_len(1).map(&work).collect()),
        // Where no more threads can be had, the calls run one after another.
        Err(_) => items.iter().map(work).collect(),
    }
}
