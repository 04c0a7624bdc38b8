//! kdoctor says what will break in a Kubernetes cluster on restart, upgrade or a new address, and how to repair it.
//!
//! The command line, the rule format and the JSON report are the interface. This crate's only item is [`run`].

mod address;
mod audit;
mod bundle;
mod cli;
mod cluster;
mod contents;
mod coordinator;
mod edit;
mod explain;
mod fix;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod input;
mod layout;
mod links;
mod live;
mod next_step;
mod quote;
mod read;
mod remote;
mod repair;
mod report;
mod repository;
mod rules;
#[cfg(test)]
mod seeded;
mod select;
mod syntax;
mod upgrade;

pub use cli::run;
