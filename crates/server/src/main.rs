//! The `paidup` command.

mod api;
mod commands;
mod config;
mod dashboard;
mod export;
mod guardrail;
mod proxy;
mod setup;
mod telemetry;
mod terminal;

use std::io::ErrorKind;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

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
    Serve(commands::serve::Arguments),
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
