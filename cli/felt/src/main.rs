//! The `felt` program.

fn main() -> std::process::ExitCode {
    felt_cli::main()
}
