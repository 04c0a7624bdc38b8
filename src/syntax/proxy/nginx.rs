//! nginx's configuration: directives that end in `;`, inside blocks in braces.
//!
//! Only the directives that say where it listens and what it passes to are read. The only errors are braces that do
//! not balance.

use std::mem;

use super::routes::{Frontend, ProxyConfig};
use crate::syntax::braces::{BraceDialect, OpenBraces};
use crate::syntax::{Scalar, SyntaxError, Tree, lines};

const DIALECT: BraceDialect = BraceDialect {
    punctuation: &['{', '}', ';'],
    quotes: &['"', '\''],
    comment_marks: &['#'],
    comment_ends_word: false,
};

pub(crate) fn parse(text: &str) -> Result<Tree, SyntaxError> {
    let mut config = ProxyConfig::default();
    config.allows_direct_targets = true;
    // For each open block, the words before its brace, such as `upstream api`.
    let mut headers: OpenBraces<Vec<Scalar>> = OpenBraces::new();
    let mut words: Vec<Scalar> = Vec::new();
    for token in lines(text).flat_map(|(offset, line)| DIALECT.tokens(offset, line)) {
        match token.text.as_str() {
            "{" => {
                if words.first().is_some_and(|word| word.text == "server") {
                    config.frontends.push(Frontend::default());
                }
                headers.open(&token, mem::take(&mut words))?;
            }
            "}" => {
                headers.close(&token)?;
            }
            ";" => {
                let header = headers.innermost().map_or(&[][..], Vec::as_slice);
                read_directive(&mut config, header, &words);
                words.clear();
            }
            _ => words.push(token),
        }
    }
    headers.finish(text)?;
    Ok(config.into_tree())
}

/// `header` is the words that opened the block around the directive, and is empty at the top of the file.
fn read_directive(config: &mut ProxyConfig, header: &[Scalar], words: &[Scalar]) {
    let Some((name, arguments)) = words.split_first() else {
        return;
    };
    match (name.text.as_str(), arguments, config.frontends.last_mut()) {
        ("server", [address, options @ ..], _) => {
            let is_down = options.iter().any(|option| option.text == "down");
            if let [keyword, group] = header
                && keyword.text == "upstream"
                && !is_down
            {
                config.add_server(&group.text, address);
            }
        }
        ("listen", [address, ..], Some(frontend)) => frontend.listen.push(address.clone()),
        ("proxy_pass", [target], Some(frontend)) => frontend.targets.push(target.clone()),
        ("pid" | "user", _, _) if header.is_empty() => config.is_daemon = true,
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn routes_follow_upstreams() {
        let text = "stream { upstream api { server 10.0.0.1:6443; # server 10.0.0.9:6443;\n server 10.0.0.2:6443 down; }\n\
                    server { listen 127.0.0.1:6443; proxy_pass api; } }";
        let tree = parse(text).unwrap();
        let route = &tree.get("routes").items()[0];
        assert_eq!(route.get("listen").texts(), ["127.0.0.1:6443"]);
        assert_eq!(route.get("servers").texts(), ["10.0.0.1:6443"]);
        assert!(parse("stream {").is_err());
    }

    #[test]
    fn only_a_variables_own_braces_are_part_of_a_word() {
        let tree = parse("map $a $b{ } server { proxy_pass http://${host}:80; }").unwrap();
        let route = &tree.get("routes").items()[0];
        assert_eq!(route.get("servers").texts(), ["http://${host}:80"]);
    }
}
