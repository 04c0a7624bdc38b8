//! nginx and haproxy configuration, reduced to what listens where and passes to whom.
//!
//! Both give `{routes: [{listen: [...], servers: [...]}], daemon}`. `daemon` is set when the file has directives
//! that only a service on the host needs.

use foldhash::HashMap;

use super::{Scalar, SyntaxError, Tree, hosts, lines};

const MAX_DEPTH: usize = 64;

/// A server block, frontend or listen section.
#[derive(Default)]
struct Front {
    listen: Vec<Scalar>,
    /// Names of groups of servers, or for nginx also a server's own address.
    targets: Vec<Scalar>,
}

type Groups = HashMap<String, Vec<Scalar>>;

pub(crate) fn haproxy(text: &str) -> Tree {
    let (mut fronts, mut groups, mut daemon) = (Vec::<Front>::new(), Groups::default(), false);
    let mut section = String::new();
    for words in hosts::rows(text) {
        match (&*words[0].text, &words[1..]) {
            (kind @ ("frontend" | "listen" | "backend"), [name, ..]) => {
                section = name.text.to_string();
                if kind != "backend" {
                    let targets = if kind == "listen" {
                        vec![name.clone()]
                    } else {
                        Vec::new()
                    };
                    fronts.push(Front {
                        listen: Vec::new(),
                        targets,
                    });
                }
            }
            ("global" | "defaults" | "peers" | "resolvers" | "ring", _) => section.clear(),
            ("daemon" | "chroot" | "pidfile", _) => daemon = true,
            _ if section.is_empty() => {}
            // A transparent listener needs no local address, so only its port counts.
            ("bind", [address, options @ ..])
                if options.iter().any(|option| option.text == "transparent") =>
            {
                let port = address.part(
                    text,
                    address.text.rfind(':').unwrap_or(0)..address.text.len(),
                );
                fronts
                    .last_mut()
                    .into_iter()
                    .for_each(|front| front.listen.push(port.clone()))
            }
            ("bind", [address, ..]) => fronts
                .last_mut()
                .into_iter()
                .for_each(|front| front.listen.push(address.clone())),
            ("default_backend" | "use_backend", [name, ..]) => {
                fronts
                    .last_mut()
                    .into_iter()
                    .for_each(|front| front.targets.push(name.clone()));
            }
            ("server", [_, address, options @ ..])
                if !options.iter().any(|option| option.text == "disabled") =>
            {
                groups
                    .entry(section.clone())
                    .or_default()
                    .push(address.clone());
            }
            _ => {}
        }
    }
    routes(fronts, groups, daemon, false)
}

pub(crate) fn nginx(text: &str) -> Result<Tree, SyntaxError> {
    let (mut fronts, mut groups, mut daemon) = (Vec::<Front>::new(), Groups::default(), false);
    let (mut blocks, mut words) = (Vec::<Vec<Scalar>>::new(), Vec::<Scalar>::new());
    for token in tokens(text) {
        match &*token.text {
            "{" if blocks.len() >= MAX_DEPTH => {
                return Err(SyntaxError::too_deep(token.span.start as usize, MAX_DEPTH));
            }
            "{" => {
                if words.first().is_some_and(|word| word.text == "server") {
                    fronts.push(Front::default());
                }
                blocks.push(std::mem::take(&mut words));
            }
            "}" => {
                blocks.pop().ok_or_else(|| {
                    SyntaxError::new(token.span.start as usize, "a `}` closes nothing")
                })?;
            }
            ";" => {
                let block = blocks.last().map_or(&[][..], Vec::as_slice);
                match (&words[..], block, fronts.last_mut()) {
                    ([name, address, options @ ..], [kind, group], _)
                        if name.text == "server"
                            && kind.text == "upstream"
                            && options.iter().all(|option| option.text != "down") =>
                    {
                        groups
                            .entry(group.text.to_string())
                            .or_default()
                            .push(address.clone());
                    }
                    ([name, address, ..], _, Some(front)) if name.text == "listen" => {
                        front.listen.push(address.clone())
                    }
                    ([name, target], _, Some(front)) if name.text == "proxy_pass" => {
                        front.targets.push(target.clone())
                    }
                    ([name, ..], [], _) if matches!(&*name.text, "pid" | "user") => daemon = true,
                    _ => {}
                }
                words.clear();
            }
            _ => words.push(token),
        }
    }
    if blocks.is_empty() {
        Ok(routes(fronts, groups, daemon, true))
    } else {
        Err(SyntaxError::new(text.len(), "a `{` is never closed"))
    }
}

fn tokens(text: &str) -> Vec<Scalar> {
    let mut tokens = Vec::new();
    for (offset, line) in lines(text) {
        let mut rest = line.trim_start();
        while let Some(first) = rest.chars().next().filter(|first| *first != '#') {
            let length = match first {
                '{' | '}' | ';' => 1,
                '"' | '\'' => rest[1..].find(first).map_or(rest.len(), |end| end + 2),
                _ => rest
                    .find(|c: char| {
                        c.is_whitespace()
                            || c == ';'
                            || (matches!(c, '{' | '}') && !rest.starts_with('$'))
                    })
                    .unwrap_or(rest.len()),
            };
            tokens.push(Scalar::at(
                offset + line.len() - rest.len(),
                &rest[..length],
            ));
            rest = rest[length..].trim_start();
        }
    }
    tokens
}

/// A group of servers is given to the first route that uses it, which keeps the tree no larger than the text.
fn routes(fronts: Vec<Front>, mut groups: Groups, daemon: bool, direct_targets: bool) -> Tree {
    let mut routes: Vec<(Vec<Scalar>, Vec<Scalar>)> = Vec::new();
    let mut users: HashMap<String, usize> = HashMap::default();
    for front in fronts {
        let (mut servers, mut shared) = (Vec::new(), None);
        for target in front.targets {
            let name = target
                .text
                .rsplit("://")
                .next()
                .unwrap_or_default()
                .trim_end_matches('/')
                .to_owned();
            if let Some(group) = groups.remove(&name) {
                servers.extend(group);
                users.insert(name, routes.len());
            } else if let Some(route) = users.get(&name) {
                shared = Some(*route);
            } else if direct_targets {
                servers.push(target);
            }
        }
        match shared
            .and_then(|route| routes.get_mut(route))
            .filter(|_| servers.is_empty())
        {
            Some((listen, _)) => listen.extend(front.listen),
            None => routes.push((front.listen, servers)),
        }
    }
    let route = |(listen, servers): (Vec<Scalar>, Vec<Scalar>)| {
        Tree::map([
            ("listen", Tree::list(listen)),
            ("servers", Tree::list(servers)),
        ])
    };
    let daemon = Tree::Scalar(Scalar::unplaced(if daemon { "true" } else { "false" }));
    Tree::map([
        (
            "routes",
            Tree::List(routes.into_iter().map(route).collect()),
        ),
        ("daemon", daemon),
    ])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_route(tree: &Tree, key: &str) -> Vec<String> {
        tree.get("routes").items()[0]
            .get(key)
            .scalars()
            .map(|scalar| scalar.text.to_string())
            .collect()
    }

    #[test]
    fn nginx_routes_follow_upstreams() {
        let text = "stream { upstream api { server 10.0.0.1:6443; # server 10.0.0.9:6443;\n server 10.0.0.2:6443 down; }\n\
                    server { listen 127.0.0.1:6443; proxy_pass api; } }";
        let tree = nginx(text).unwrap();
        assert_eq!(first_route(&tree, "listen"), ["127.0.0.1:6443"]);
        assert_eq!(first_route(&tree, "servers"), ["10.0.0.1:6443"]);
        assert!(nginx("stream {").is_err());
    }

    #[test]
    fn haproxy_routes_follow_backends() {
        let tree = haproxy(
            "global\n daemon\nfrontend f\n bind *:6443\n default_backend b\nbackend b\n server a 10.0.0.1:6443 check\n",
        );
        assert_eq!(first_route(&tree, "servers"), ["10.0.0.1:6443"]);
        assert!(tree.get("daemon").is_true());
    }
}
