//! The fuzzers' properties, on their seeds and on each input that has broken one.

#[path = "../fuzz/properties/mod.rs"]
mod properties;

#[test]
fn each_parser_holds_on_its_seeds_and_on_each_of_their_beginnings() {
    let folders = e2e::workspace_root().join("tests/fuzz/seeds").read_dir();
    let folders = folders.unwrap().map(|entry| entry.unwrap().path());
    for folder in folders.filter(|path| path.is_dir()) {
        let check = properties::named(folder.file_name().unwrap().to_str().unwrap());
        for seed in folder
            .read_dir()
            .unwrap()
            .map(|entry| entry.unwrap().path())
        {
            eprintln!("{}", seed.display());
            let input = std::fs::read(seed).unwrap();
            (0..=input.len()).for_each(|length| check(&input[..length]));
        }
    }
}
