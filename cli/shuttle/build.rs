//! Has the linker put the code that every daemon runs in one place.
//!
//! Linux maps a program 64 KiB at a time. Left scattered, that quarter of the code brings nearly
//! all the rest into memory. `make hot-code` writes the list; a stale one only costs memory.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

const HOT_CODE: &str = include_str!("hot-code.txt");
const ENTRY: &str = "*crt*.o(.text) *(.text.main)";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=hot-code.txt");
    // A linker of the user's choice, such as mold, may read no scripts.
    let has_own_linker = env::var_os("RUSTC_LINKER").is_some()
        || env::var("CARGO_ENCODED_RUSTFLAGS")?.contains("link");
    let is_linux_release =
        env::var("CARGO_CFG_TARGET_OS")? == "linux" && env::var("PROFILE")? == "release";
    if has_own_linker || !is_linux_release {
        return Ok(());
    }
    let sections: String = HOT_CODE
        .lines()
        .map(|name| format!("*(.text.{name}* .text.unlikely.{name}*)\n"))
        .collect();
    let script = PathBuf::from(env::var("OUT_DIR")?).join("hot-code.ld");
    fs::write(
        &script,
        format!("SECTIONS {{ .text.hot : {{\n{ENTRY}\n{sections}}} }} INSERT AFTER .text;\n"),
    )?;
    println!("cargo::rustc-link-arg-bins=-T{}", script.display());
    Ok(())
}
