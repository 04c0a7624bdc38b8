//! Whole repairs against stand-in nodes, with no root and no cluster. `tests/cluster` runs them on real ones.
//!
//! `stand_in`, `etcd` and `programs` are the nodes, `scene` makes clusters of them, and `operator` types commands.

mod at_boot;
mod certificates;
mod etcd;
mod etcd_data;
mod expiry;
mod histories;
mod members;
mod network_agent;
mod objects;
mod operator;
mod power_cuts;
mod programs;
mod recovery;
mod refusals;
mod released;
mod requests;
mod scene;
mod several_nodes;
mod stand_in;
mod undo;
