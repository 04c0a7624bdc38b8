//! Turns etcd's data into documents: one for its members, and one for each object in it.

use std::sync::Arc;

use serde_json::json;

use super::{FileToRead, ParsedFile};
use crate::contents::{Document, Kind, MemberList};
use crate::input::{Content, SourceForm, Unread, UnreadCause};
use crate::layout::FileFormat;
use crate::read::objects;
use crate::syntax::etcd::{EtcdData, EtcdError, StoredKind};
use crate::syntax::{Tree, etcd};

impl FileToRead<'_> {
    pub(crate) fn read_database(&self, content: &Content) -> Result<EtcdData, EtcdError> {
        etcd::read(content, self.reading.wanted, self.reading.progress)
    }

    pub(crate) fn etcd_data(&self, data: Result<EtcdData, EtcdError>) -> ParsedFile {
        let data = match data {
            Ok(data) => data,
            Err(error) => return self.failed(error.unread_cause(), error, self.needed),
        };
        let mut parsed = self.blank(SourceForm::Binary, String::new());
        // A database that a layout or a setting names is a member's own. Any other is somebody's backup.
        let kind = if self.format == FileFormat::Etcd {
            Kind::EtcdMembers
        } else {
            Kind::EtcdSnapshot
        };
        parsed.contents.documents.push(Document {
            member_list: Some(Arc::new(MemberList::from_data(&data))),
            ..Document::new(&parsed.source, members_tree(&data), kind.name())
        });
        for object in &data.objects {
            let tree = Tree::from_json(object);
            let taken = objects::take(&parsed.source, tree, None, self.reading.layouts);
            parsed.contents.absorb(taken.contents);
        }
        for object in data.workloads.iter().flatten() {
            let document = Document::new(&parsed.source, Tree::from_json(object), "");
            parsed.contents.stored_workloads.push(document);
        }
        self.check_nested_yaml(&mut parsed);
        for unreadable in &data.unreadable {
            // Encrypted Secrets are usual, and leave only tokens unchecked.
            if unreadable.kind != StoredKind::Secret {
                let reason = format!("{unreadable}; add --kubectl or an export");
                let unread = Unread::new(&*self.path, UnreadCause::Undecoded, reason, false);
                parsed.unread.push(unread);
            }
        }
        parsed.recognised = true;
        parsed.etcd = Some(data);
        parsed
    }
}

/// What rules can select, with `members` as `etcdctl member list -w json` prints it.
fn members_tree(data: &EtcdData) -> Tree {
    Tree::from_json(&json!({
        "revision": data.revision,
        "members": data.members,
        "exact": data.exact,
        "ownID": data.own_id,
        "unreadable": data.unreadable,
        "hasWorkloads": data.workloads.is_some(),
    }))
}
