//! A store that stops answering once the daemon runs. The system tests have a real dead mount.

use std::fs::File;

use e2e::{Sandbox, wait_until};
use serde_json::json;

#[test]
fn a_store_that_falls_silent_holds_only_its_own_tasks_and_only_until_it_answers() {
    let sandbox = Sandbox::with_puppet();
    let far = sandbox.root().join("far");
    std::fs::create_dir_all(far.join(".felt")).unwrap();
    let stores = json!([sandbox.project(), far]);
    sandbox.write(sandbox.paths().stores, &stores.to_string());
    let drafts = ["stuck", "also"].map(|id| {
        let draft = sandbox.read(sandbox.write_task(id, "open", ""));
        std::fs::remove_dir_all(sandbox.project().join(".felt").join(id)).unwrap();
        (id, draft)
    });
    sandbox
        .shuttle(["limits", "notify_command", "cat >> told"])
        .ok();
    let _daemon = sandbox.start_daemon();
    wait_until("the notifier is ready", || {
        sandbox.paths().data_dir.join("notified.json").exists()
    });

    // Whoever reads this waits, as on a dead mount.
    let pipe = far.join(".git");
    sandbox.run("mkfifo", [&pipe]).ok();
    for (id, draft) in drafts {
        let armed = draft.replace("status: open", "status: active");
        sandbox.write(far.join(format!(".felt/{id}/{id}.md")), &armed);
    }
    let plan = || sandbox.get("/plan").text;
    wait_until("both are held", || {
        plan().matches("store_silent").count() == 2
    });
    sandbox.write_task("docs", "active", "");
    sandbox.started("docs", 1);
    assert!(plan().contains("store_silent"));
    sandbox.write_task("broken", "active", "budget: plenty");
    let told = || sandbox.read("home/told");
    wait_until("a later notice has come", || told().contains("broken"));
    assert_eq!(told().matches("store_silent").count(), 1);

    let writer = File::options().write(true).open(&pipe).unwrap();
    std::fs::remove_file(pipe).unwrap();
    drop(writer);
    wait_until("it is let go", || {
        sandbox.post("/limits", json!({"limits": {}})).ok();
        !plan().contains("store_silent")
    });
    sandbox.started("stuck", 1);
}
