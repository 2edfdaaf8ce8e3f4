use std::path::Path;

use crate::rig::Home;

#[tokio::test]
async fn the_description_that_the_pages_types_come_from_is_current() {
    let served = Home::new()
        .boot(false)
        .await
        .get("/openapi.json")
        .await
        .json();
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("openapi.json");
    if std::env::var_os("UPDATE_OPENAPI").is_some() {
        std::fs::write(&path, format!("{served:#}\n")).unwrap();
    }
    let kept: serde_json::Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    assert!(
        kept == served,
        "board/openapi.json is out of date; run `UPDATE_OPENAPI=1 cargo test -p board description`"
    );
}

#[test]
fn a_parameter_is_described_as_in_the_path_only_if_the_path_has_it() {
    let description = serde_json::json!(board::openapi());
    for (path, methods) in description["paths"].as_object().unwrap() {
        let operations = methods.as_object().unwrap().values();
        for parameter in operations
            .filter_map(|it| it["parameters"].as_array())
            .flatten()
        {
            let slot = format!("{{{}}}", parameter["name"].as_str().unwrap());
            assert_eq!(parameter["in"] == "path", path.contains(&slot), "{path}");
        }
    }
}
