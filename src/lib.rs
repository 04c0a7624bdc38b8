#![allow(dead_code, unused_imports)]
mod address;
mod cluster;
mod input;
mod layout;
mod syntax;
