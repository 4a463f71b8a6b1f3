//! The `paidup` command.

mod access;
mod api;
mod background;
mod commands;
mod config;
mod dashboard;
mod export;
mod guardrail;
mod listener;
mod proxy;
mod replacement;
mod setup;
mod telemetry;
mod terminal;

use std::io::ErrorKind;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runtime verification for RAG pipelines: audits the beliefs that evidence has not paid for.
#[derive(Parser)]
#[command(name = "paidup", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Watch a confident false claim get caught. Needs no key and no other service.
    Demo(commands::demo::Arguments),
    /// Run the sidecar: the API, the proxy and the metrics.
    Serve(config::ServeFlags),
    /// Check turns from JSON Lines files, keeping no state.
    Check(commands::check::Arguments),
    /// Measure the verifier on labelled turns, to choose its thresholds.
    Eval(commands::eval::Arguments),
    /// Compare the live gate with its shadows, or export the decisions.
    Report(commands::report::Arguments),
    /// Run the decision log under other gates and settings, with no model calls.
    Replay(commands::replay::Arguments),
    /// Compute what each gate catches and spends, in theory.
    Simulate(commands::simulate::Arguments),
    /// Check the settings that `serve` would run with, and print them with secrets masked.
    Config(config::ServeFlags),
    /// Make, list and remove the keys that name a tenant and a role.
    Keys(commands::keys::Arguments),
    /// Write the whole ledger to a file, even while it is in use.
    Export(commands::transfer::Arguments),
    /// Read an export into a new folder or database.
    Import(commands::transfer::Arguments),
    /// Download the verifier ahead of time, for a closed network.
    FetchModel(commands::fetch_model::Arguments),
}

#[tokio::main]
async fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Demo(arguments) => commands::demo::run(arguments).await,
        Command::Serve(arguments) => commands::serve::run(arguments).await,
        Command::Check(arguments) => commands::check::run(arguments).await,
        Command::Eval(arguments) => commands::eval::run(arguments).await,
        Command::Report(arguments) => commands::report::run(arguments).await,
        Command::Replay(arguments) => commands::replay::run(arguments).await,
        Command::Simulate(arguments) => commands::simulate::run(&arguments),
        Command::Config(flags) => commands::config::run(flags),
        Command::Keys(arguments) => commands::keys::run(arguments),
        Command::Export(arguments) => commands::transfer::export(arguments).await,
        Command::Import(arguments) => commands::transfer::import(arguments).await,
        Command::FetchModel(arguments) => commands::fetch_model::run(arguments).await,
    };
    let Err(error) = outcome else {
        return ExitCode::SUCCESS;
    };
    // A reader such as `head` has seen all that it wants.
    if error
        .downcast_ref::<std::io::Error>()
        .is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}
