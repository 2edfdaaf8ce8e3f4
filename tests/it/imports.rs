//! Imports point one way.

use std::process::Command;

use e2e::{Run, workspace_root};

/// A crate may use those in earlier rows, and no others of ours.
const LAYERS: &[&[&str]] = &[
    &["fiber", "runtime"],
    &["config"],
    &["lifecycle"],
    &["harness", "stores"],
    &["dispatch", "fleet"],
    &["mesh"],
    &["connectors"],
    &["board"],
    &["felt-cli"],
    &["shuttle-cli"],
    &["e2e"],
];

fn layer(name: &str) -> Option<usize> {
    LAYERS.iter().position(|row| row.contains(&name))
}

fn cargo(args: &str) -> Run {
    Run::of(
        Command::new(env!("CARGO"))
            .current_dir(workspace_root())
            .args(args.split(' ')),
    )
}

#[test]
fn every_crate_uses_only_the_layers_below_it() {
    let metadata = cargo("metadata --offline --no-deps --format-version 1").json();
    for package in metadata["packages"].as_array().unwrap() {
        let name = package["name"].as_str().unwrap();
        let own = layer(name).unwrap_or_else(|| panic!("give {name} a place in LAYERS"));
        for dependency in package["dependencies"].as_array().unwrap() {
            let used = dependency["name"].as_str().unwrap();
            assert!(layer(used) < Some(own), "{name} must not use {used}");
        }
    }
}

#[test]
fn every_version_in_the_workspace_is_of_a_crate_in_use() {
    let metadata = cargo("metadata --offline --no-deps --format-version 1").json();
    let packages = metadata["packages"].as_array().unwrap().iter();
    let used: Vec<_> = packages
        .flat_map(|package| package["dependencies"].as_array().unwrap())
        .filter_map(|dependency| dependency["name"].as_str())
        .collect();
    let manifest = std::fs::read_to_string(workspace_root().join("Cargo.toml")).unwrap();
    let (_, rest) = manifest.split_once("[workspace.dependencies]").unwrap();
    let lines = rest.lines().take_while(|line| !line.starts_with('['));
    for (name, _) in lines.filter_map(|line| line.split_once(" = ")) {
        assert!(used.contains(&name), "no crate uses {name}");
    }
}
