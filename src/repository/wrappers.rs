//! Takes out the objects that another object carries in a string, as a Kustomization does its patches.

use crate::address::has_address;
use crate::contents::Contents;
use crate::layout::Layouts;
use crate::read::objects;
use crate::syntax::yaml;

/// The objects that `contents` wrap, so that rules find them as they would in a file of their own.
pub(crate) fn unwrap_objects(contents: &Contents, layouts: &Layouts) -> Contents {
    let mut wrapped = Contents::default();
    for selector in &layouts.repository.wrappers {
        selector.each(contents, &mut |value| {
            if !has_address(&value.scalar.text) {
                return;
            }
            for tree in yaml::nested(&value.source.text, value.scalar) {
                if !tree.get("kind").is_null() {
                    let taken = objects::take(value.source, tree, None, layouts);
                    wrapped.documents.extend(taken.contents.documents);
                }
            }
        });
    }
    wrapped
}
