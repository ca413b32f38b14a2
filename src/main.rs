//! multi-harness: hand work to named workers that run the real agent CLIs. `docs/architecture.md`
//! explains the whole.

#[path = "../adapters/mod.rs"]
mod adapters;
mod backend;
mod backlog;
mod cli;
mod contract;
mod error;
mod forge;
mod git;
mod guard;
mod landing;
#[cfg(test)]
mod layers;
mod model;
mod parent;
mod plans;
mod platform;
mod record;
mod requests;
mod sandbox;
mod settings;
mod store;
mod supervisor;
mod text;
mod tickets;
mod workers;

fn main() {
    // Not by returning, which would wait for threads that are blocked on a lock or on stdin.
    std::process::exit(platform::process::with_ample_stack(cli::main).into());
}
