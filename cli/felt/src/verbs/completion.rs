//! `felt completion`.

use clap_complete::env::Shells;
use fiber::{Error, Result};

use crate::Context;
use crate::complete::VARIABLE;

/// Print the script that makes a shell complete verbs, flags and fiber ids
#[derive(clap::Args)]
#[group(id = "completion")]
#[command(after_help = "Examples:
  echo 'source <(felt completion bash)' >> ~/.bashrc
  echo 'source <(felt completion zsh)' >> ~/.zshrc
  echo 'felt completion fish | source' >> ~/.config/fish/config.fish")]
pub struct Args {
    /// The shell
    #[arg(value_parser = ["bash", "zsh", "fish", "elvish", "powershell"])]
    shell: String,
}

/// Prints the script for the program of this name.
pub fn run(args: Args, program: &str, context: &mut Context) -> Result<()> {
    let (shells, mut script) = (Shells::builtins(), Vec::new());
    let written = shells
        .completer(&args.shell)
        .map(|shell| shell.write_registration(VARIABLE, program, program, program, &mut script));
    if !matches!(written, Some(Ok(()))) {
        return Err(Error::Refused(format!(
            "there is no completion script for {}",
            args.shell
        )));
    }
    context.out.data(&String::from_utf8_lossy(&script));
    Ok(())
}
