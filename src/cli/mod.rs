//! The `quadrat` command. It lives in the library so that the Python package can offer it too.

mod audit;
mod bench;
mod console;
mod convert;
mod data;
mod doctor;
mod evaluate;
mod extract;
mod failure;
mod info;
mod polygonize;
mod sample;
mod sampling;
mod split;
mod stats;
mod stitch;
mod suggest;
mod values;

use std::ffi::OsString;
use std::io::Write;

use clap::{CommandFactory, Parser, Subcommand};

use self::failure::{Failure, Outcome};
use crate::error::{ErrorKind, redact};

/// Split large rasters into train, validation and test regions, and stream windows from them in
/// fixed memory.
#[derive(Parser)]
#[command(name = "quadrat", version, max_term_width = 100, after_help = EXAMPLES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "\
Examples:
  quadrat info   --image imagery --mask labels
  quadrat split  --image imagery --mask labels --size 256 -o split.geojson --map split.png
  quadrat sample --image imagery --mask labels --split split.geojson --part train \\
                 --size 256 --count 100 -o chips --preview chips.png

Exit status: 0, 1 for a failure or a failed audit, 2 for a wrong call, 130 if interrupted.";

#[derive(Subcommand)]
enum Command {
    Info(info::Info),
    Suggest(suggest::Suggest),
    Split(split::Split),
    Sample(sample::Sample),
    Extract(extract::Extract),
    Stats(stats::Stats),
    Audit(audit::Audit),
    Bench(bench::Bench),
    Stitch(stitch::Stitch),
    Polygonize(polygonize::Polygonize),
    Evaluate(evaluate::Evaluate),
    Convert(convert::Convert),
    Doctor(doctor::Doctor),
    /// Print a script that completes this command in a shell
    #[command(after_help = "Example:\n  quadrat completions bash > \
                            ~/.local/share/bash-completion/completions/quadrat")]
    Completions {
        shell: clap_complete::Shell,
    },
}

/// Runs the command with these arguments, the first of which is its name, and returns its status.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let command = match Arguments::try_parse_from(arguments) {
        Ok(arguments) => arguments.command,
        Err(error) => {
            // clap repeats an argument that it does not expect, which may be a signed URL.
            let message = error.to_string();
            let _ = match redact(&message) {
                clean if clean == message => error.print(),
                clean => std::io::stderr().write_all(clean.as_bytes()),
            };
            return error.exit_code() as u8;
        }
    };
    let outcome = console::with_progress(|| match command {
        Command::Info(info) => info.run(),
        Command::Suggest(suggest) => suggest.run(),
        Command::Split(split) => split.run(),
        Command::Sample(sample) => sample.run(),
        Command::Extract(extract) => extract.run(),
        Command::Stats(stats) => stats.run(),
        Command::Audit(audit) => audit.run(),
        Command::Bench(bench) => bench.run(),
        Command::Stitch(stitch) => stitch.run(),
        Command::Polygonize(polygonize) => polygonize.run(),
        Command::Evaluate(evaluate) => evaluate.run(),
        Command::Convert(convert) => convert.run(),
        Command::Doctor(doctor) => doctor.run(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "quadrat", &mut script);
            console::print(String::from_utf8_lossy(&script))
        }
    });
    let (error, is_in_call) = match outcome {
        Ok(()) => return 0,
        Err(Failure::Reported) => return 1,
        Err(Failure::Error(error)) => (error, true),
        Err(Failure::InFile(error)) => (error, false),
    };
    console::print_message("error", &error);
    match error.kind() {
        ErrorKind::Cancelled => 130,
        ErrorKind::Config if is_in_call => 2,
        _ => 1,
    }
}
