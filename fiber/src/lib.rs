//! Notes and tasks ("fibers") as markdown files with YAML frontmatter.
//!
//! This crate is synchronous, and gives no meaning to any key but felt's own.

pub mod fs;
