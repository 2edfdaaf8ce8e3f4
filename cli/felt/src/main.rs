//! The `felt` program.

/// Reading a large store is mostly small allocations on many threads, where the system's is slow.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    felt_cli::main()
}
