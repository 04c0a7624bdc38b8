//! Whole repairs against stand-in nodes, with no root and no cluster. `tests/cluster` runs them on real ones.

mod at_boot;
mod certificates;
mod coordinator;
mod etcd_data;
mod power_cuts;
mod programs;
mod refusals;
mod scene;
mod stand_in;
