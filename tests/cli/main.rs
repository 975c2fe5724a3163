//! The command line, tested as it is used: the real binary, a real server, real sockets.

#![allow(clippy::unwrap_used)]

mod bulk;
mod configuration;
mod demo;
mod discovery;
mod following;
mod guidance;
mod harness;
mod looking_up;
mod manual;
mod opening;
mod packaging;
mod rehearsing;
mod replaying;
mod saved_files;
mod serving;
