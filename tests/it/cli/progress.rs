use e2e::{Sandbox, binary, wait_until};
use harness::quote;

#[test]
fn slow_work_shows_its_progress_on_a_terminal_alone_and_takes_it_away() {
    let sandbox = Sandbox::new();
    let path = sandbox.write(sandbox.fiber_path("old"), "---\nname: Old\n---\n");
    let lock = fiber::Editor::open_as(&path, "old").unwrap();
    let felt = quote(&binary("felt").to_string_lossy());
    let script = format!(
        "read; cd project; {felt} backfill-ids >/dev/null 2>../piped & {felt} backfill-ids; wait; echo Ended; cat"
    );
    sandbox
        .tmux(["new-session", "-d", "-s", "work", &script])
        .ok();
    let log = format!(
        "cat > {}",
        quote(&sandbox.root().join("drawn").to_string_lossy())
    );
    sandbox.tmux(["pipe-pane", "-t", "work", &log]).ok();
    sandbox.tmux(["send-keys", "-t", "work", "Enter"]).ok();
    wait_until("the progress shows", || {
        sandbox.read("drawn").contains("Assigning ids: 1 of 1")
    });
    drop(lock);
    wait_until("the work ends", || sandbox.screen("work").contains("Ended"));
    for text in [sandbox.screen("work"), sandbox.read("piped")] {
        assert!(!text.contains("Assigning"), "{text}");
    }
}
