use std::os::unix::fs::PermissionsExt;

use e2e::services::{Fake, Mishap, SECRET, TOKEN, Telegram};
use e2e::{Ingress, Sandbox, wait_until};
use serde_json::{Value, json};

use super::rig::Rig;
use super::telegram::{self, ADA};

#[test]
fn a_bad_setup_is_explained_and_saves_nothing() {
    let (sandbox, fake) = (Sandbox::new(), Fake::<Telegram>::start());
    for (name, text) in [
        ("good", SECRET),
        ("short", "abc"),
        ("two", "a\nb"),
        ("none", "\n"),
    ] {
        sandbox.write(format!("project/{name}"), text);
    }
    let url = fake.url();
    for (words, expected) in [
        (
            "webhook ../ci --to ann --secret-file good",
            "cannot name a connector",
        ),
        (
            "webhook ci --to a:b --secret-file good",
            "is not an address",
        ),
        ("webhook ci --to ann", "--secret-file"),
        (
            "webhook ci --to ann --secret-file missing",
            "cannot read missing",
        ),
        ("webhook ci --to ann --secret-file short", "16 characters"),
        ("webhook ci --to ann --secret-file two", "on one line"),
        ("webhook ci --to ann --secret-file none", "is empty"),
        (
            "webhook ci --to ann --token-file good",
            "takes no --token-file",
        ),
        (
            "webhook ci --to ann@far",
            "whether far is in this host's mesh",
        ),
        (
            "webhook ci --to fiber:x@far --start",
            "add the connector there",
        ),
        // Each of these two ends before any request.
        (
            "kaneo ci --to ann --allow 1 --url http://kaneo.invalid",
            "--allow-http",
        ),
        (
            "kaneo ci --to ann --allow 1 --url http://kaneo.invalid --allow-http --token-file missing",
            "cannot read missing",
        ),
        ("webhook ci --to transit", "takes no messages"),
        (
            "webhook ci --to fiber:typo --secret-file good",
            "must name a fiber",
        ),
        ("webhook ci --to #room --start", "needs a fiber"),
        ("webhook ci --to ann --notify x", "takes no --notify"),
        (
            "webhook ci --to ann --public-url x",
            "takes no --public-url",
        ),
        (
            &format!("webhook ci --to ann --secret-file good --reply-prefix {url}"),
            "with /",
        ),
        (
            &format!("telegram ci --to ann --url {url} --token-file good"),
            "--allow",
        ),
        (
            &format!("telegram ci --to ann --url {url} --allow 1 --token-file good"),
            "401",
        ),
        (
            "mattermost ci --to ann --allow 1 --token-file good",
            "--url must start",
        ),
        (
            &format!("gmail ci --to ann --url {url} --allow a --client-file good"),
            "OAuth client",
        ),
    ] {
        let adding = sandbox.shuttle(["connector", "add"].into_iter().chain(words.split(' ')));
        assert!(!adding.stderr.contains(SECRET), "{}", adding.stderr);
        adding.fails_with(expected);
    }
    assert!(!sandbox.paths().connectors.exists() && !sandbox.paths().connector_secrets.exists());
    sandbox
        .shuttle(["connector", "pause", "ci"])
        .fails_with("no connector named");
}

#[test]
fn the_files_are_read_as_people_save_them_and_a_newer_one_is_left_alone() {
    let sandbox = Sandbox::new();
    sandbox.write("project/secret", &format!("\u{feff}{SECRET}\r\n"));
    let add =
        || sandbox.shuttle("connector add webhook ci --to ann --secret-file secret".split(' '));
    assert!(add().exits(0).stderr.contains("the ingress is off"));
    assert_eq!(
        sandbox.shuttle(["connector", "--json"]).json()[0]["state"],
        "down"
    );
    let _daemon = sandbox.start_daemon();
    assert!(
        sandbox
            .shuttle(["doctor"])
            .exits(1)
            .stdout
            .contains("no webhook reaches ci")
    );
    let ingress = sandbox.open_ingress();
    ingress.wait();
    let send = |key| ingress.ingest("ci", &Ingress::event(key, "hi")).status;
    assert_eq!(send("a"), 202);

    let path = sandbox.paths().connectors;
    let mut file: Value = serde_json::from_str(&sandbox.read(&path)).unwrap();
    let newer = json!({"version": 2}).to_string();
    sandbox.write(&path, &newer);
    add().fails_with("only version 1");
    assert_eq!(sandbox.read(&path), newer);
    sandbox.post("/connectors/reload", json!({})).ok();
    assert_eq!(send("b"), 202);

    file["connectors"]["ci"]["host"] = "another".into();
    sandbox.write(&path, &format!("\u{feff}{file:#}").replace('\n', "\r\n"));
    wait_until("it is the other host's", || send("b") == 404);
}

#[test]
fn a_revoked_credential_stops_that_connector_alone_and_no_secret_shows() {
    let mut rig = Rig::new();
    let fake = telegram::connect(&rig, &[]);
    rig.try_add("webhook", "other", &[]).ok();
    fake.with(|it| _ = it.say(ADA, ADA, "question"));
    let heard = rig.hear("question");
    let quoting = Telegram::error(401, &format!("{TOKEN} is revoked"), Value::Null);
    fake.plan("sendMessage", Mishap::Gets(quoting));
    rig.reply(&heard, "answer");
    rig.wait_for_state("stopped");
    let doctor = rig.sandbox.shuttle(["doctor"]).exits(1).stdout;
    assert!(doctor.contains("shuttle connector login it"), "{doctor}");
    assert_eq!(
        rig.ingress
            .ingest("other", &Ingress::event("a", "hi"))
            .status,
        202
    );

    let mut shown = vec![doctor, rig.sandbox.get("/connectors").text];
    rig.connector(&["login", "it", "--token-file", "../token"])
        .ok();
    rig.wait_for_reply(&heard, "posted");
    assert!(rig.connector(&["test", "it"]).ok().contains("@the_bot"));
    drop(fake);
    rig.wait_for_state("failing");
    let paths = rig.sandbox.paths();
    shown.extend([
        rig.connector(&["test", "it"]).exits(1).stderr,
        rig.sandbox.get("/connectors").text,
        rig.sandbox.get("/tree").text,
        rig.sandbox.read(&paths.log),
        rig.sandbox.read(&paths.connectors),
    ]);
    for text in shown {
        assert!(!text.contains("must-not-leak"), "{text}");
    }
    let secrets = paths.connector_secrets.join("it.json");
    assert_eq!(
        secrets.metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
    rig.connector(&["rm", "it"]).ok();
    assert!(!secrets.exists());
}

#[test]
fn a_token_goes_over_tls_only_to_a_server_that_this_machine_trusts() {
    let (mut sandbox, fake) = (Sandbox::new(), Fake::<Telegram>::start());
    let ((url, root), (_, another_root)) = (fake.over_tls(), fake.over_tls());
    sandbox.set_env("SSL_CERT_FILE", sandbox.write("roots.pem", &another_root));
    sandbox.write("project/token", TOKEN);
    let add =
        format!("connector add telegram it --to ann --allow 1 --token-file token --url {url}");
    sandbox.shuttle(add.split(' ')).fails_with("certificate");
    assert!(fake.requests("").is_empty());
    sandbox.write("roots.pem", &root);
    assert!(sandbox.shuttle(add.split(' ')).ok().contains("@the_bot"));
}

#[test]
fn a_secret_typed_at_the_prompt_is_not_shown() {
    let rig = Rig::new();
    let shuttle = e2e::binary("shuttle");
    let script = r#""$0" connector add webhook it --to ann; read"#;
    let pane = ["new-session", "-d", "-s", "add", "bash", "-c", script];
    (rig.sandbox.tmux(pane.into_iter().chain(shuttle.to_str()))).ok();
    let shows = |words| rig.sandbox.screen("add").contains(words);
    let tty = rig
        .sandbox
        .tmux(["display", "-p", "-t", "=add:", "#{pane_tty}"])
        .ok();
    wait_until("it asks, with the echo off", || {
        let modes = rig
            .sandbox
            .run("sh", ["-c", r#"stty -a < "$0""#, tty.trim()]);
        shows("signing secret") && modes.stdout.split_whitespace().any(|it| it == "-echo")
    });
    rig.sandbox
        .tmux(["send-keys", "-t", "=add:", SECRET, "Enter"])
        .ok();
    wait_until("it is added", || shows("Added it"));
    assert!(!shows(SECRET));
    assert_eq!(
        rig.ingress.ingest("it", &Ingress::event("a", "hi")).status,
        202
    );
}
