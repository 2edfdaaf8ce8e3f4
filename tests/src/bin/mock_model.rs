//! The mock model as a program, for trying a harness by hand.

use std::path::PathBuf;

use clap::Parser;

/// Serve a scripted model on loopback, and print its base URL
#[derive(Parser)]
struct Args {
    /// A JSON file of turns, read again for each request
    script: PathBuf,
    /// The port to listen on; 0 picks a free one
    #[arg(long, default_value_t = 0)]
    port: u16,
    /// Append each request to this file as a line of JSON
    #[arg(long)]
    log: Option<PathBuf>,
}

fn main() -> std::io::Result<()> {
    let args = Args::parse();
    let mock = e2e::MockModel::start(args.port, &args.script, args.log.as_deref())?;
    println!("{}", mock.url());
    loop {
        std::thread::park();
    }
}
