//! Runs the real binary on the samples in `testdata/`, and on copies of them with one thing changed.

#![allow(clippy::unwrap_used)]

mod ablation;
mod bundles;
mod cases;
mod changes;
mod checkouts;
mod clusters;
mod collect;
mod damage;
mod docs;
mod dumps;
mod explain;
mod fix;
mod fleet_size;
mod forms;
mod gate;
mod healthy;
mod hostile;
mod incidents;
mod inputs;
mod kubectl;
mod layouts;
mod links;
mod logging;
mod markdown;
mod network;
mod nodes;
mod one_screen;
mod own_rules;
mod properties;
mod reports;
mod repositories;
mod sandbox;
mod secrets;
#[path = "../../src/seeded.rs"]
mod seeded;
mod writes;
mod wrong_addresses;
