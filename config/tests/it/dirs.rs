use std::path::{Path, PathBuf};

use config::DirList::{Projects, Stores};
use serde_json::json;

use crate::{read_json, saved_forms, scratch, write};

#[test]
fn entries_are_trimmed_expanded_and_not_repeated() {
    let (home, env) = scratch();
    for form in saved_forms("[\n\" /é \", \"~/b\", \"/é/\", \"\"]\n") {
        write(&Stores.file(&env), form);
        assert_eq!(
            Stores.load(&env).unwrap(),
            ["/é".into(), home.path().join("b")]
        );
    }
    let env = env.with("SHUTTLE_STORES", "/x, /y,");
    assert_eq!(Stores.load(&env).unwrap(), ["/x", "/y"].map(PathBuf::from));
    assert!(Projects.load(&env).unwrap().is_empty());
}

#[test]
fn a_broken_list_is_an_error_and_is_never_overwritten() {
    let (_home, env) = scratch();
    for (text, said) in [
        ("[\n\"/a\",\n]", "line 3"),
        ("", "not valid JSON"),
        ("[1]", "list of directories"),
        (r#"{"stores": ["/a"]}"#, "felt_stores"),
        (r#"{"version": 2, "felt_stores": []}"#, "only version 1"),
    ] {
        write(&Stores.file(&env), text);
        let error = Stores.load(&env).unwrap_err().to_string();
        assert!(
            error.contains(said) && error.contains("stores.json"),
            "{error}"
        );
        Stores.add(&env, Path::new("/b")).unwrap_err();
        assert_eq!(std::fs::read_to_string(Stores.file(&env)).unwrap(), text);
    }
}

#[test]
fn a_link_stays_though_its_target_is_away_or_its_list_is_emptied() {
    let (home, env) = scratch();
    let (link, target) = (Stores.file(&env), home.path().join("dotfiles/stores.json"));
    std::fs::create_dir_all(link.parent().unwrap()).unwrap();
    std::os::unix::fs::symlink(&target, &link).unwrap();
    let error = Stores.add(&env, Path::new("/b")).unwrap_err();
    assert!(error.to_string().contains("a link to nothing"), "{error}");

    write(&target, r#"{"felt_stores": ["/a"]}"#);
    Stores.save(&env, &[], &Default::default()).unwrap();
    assert!(link.is_symlink());
    assert_eq!(read_json(&target)["felt_stores"], json!([]));
}

#[test]
fn writes_keep_unknown_keys_and_the_users_spelling() {
    let (home, env) = scratch();
    let file = Stores.file(&env);
    write(&file, r#"{"felt_stores": ["~/a"], "note": "mine"}"#);
    assert!(!Stores.add(&env, &home.path().join("a")).unwrap());
    assert!(Stores.add(&env, Path::new("/b")).unwrap());
    assert_eq!(
        read_json(&file),
        json!({"felt_stores": ["~/a", "/b"], "note": "mine"})
    );
    Stores.save(&env, &[], &config::Expected::Anything).unwrap();
    assert_eq!(read_json(&file), json!({"felt_stores": [], "note": "mine"}));

    Projects
        .save(&env, &["/p".into()], &config::Expected::Anything)
        .unwrap();
    assert_eq!(
        read_json(&Projects.file(&env)),
        json!({"version": 1, "projects": ["/p"]})
    );
    Projects
        .save(&env, &[], &config::Expected::Anything)
        .unwrap();
    assert!(!Projects.file(&env).exists());
}

#[test]
fn concurrent_additions_are_all_kept() {
    let (_home, env) = scratch();
    std::thread::scope(|scope| {
        for n in 0..20 {
            let env = &env;
            scope.spawn(move || Stores.add(env, Path::new(&format!("/{n}"))).unwrap());
        }
    });
    assert_eq!(Stores.load(&env).unwrap().len(), 20);
}
