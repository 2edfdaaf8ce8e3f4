//! The manual says what is so.

mod getting_started;
mod links;

use e2e::{Sandbox, binary, workspace_root};

#[test]
fn the_references_are_current() {
    let generate = workspace_root().join("docs/reference/generate.mjs");
    let programs = binary("felt").with_file_name("");
    Sandbox::bare()
        .run("node", [generate, programs, "--check".into()])
        .ok();
}
