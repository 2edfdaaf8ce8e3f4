use std::path::Path;

use serde_json::json;

use crate::rig::Home;

#[tokio::test]
async fn the_description_that_is_served_is_current() {
    let current = json!(board::openapi());
    if std::env::var_os("UPDATE_OPENAPI").is_some() {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("openapi.json");
        return std::fs::write(path, format!("{current:#}\n")).unwrap();
    }
    let served = Home::new()
        .boot(false)
        .await
        .get("/openapi.json")
        .await
        .json();
    assert!(
        served == current,
        "board/openapi.json is out of date; run `UPDATE_OPENAPI=1 cargo test -p board description`"
    );
}

#[test]
fn a_parameter_is_described_as_in_the_path_only_if_the_path_has_it() {
    let description = json!(board::openapi());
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
