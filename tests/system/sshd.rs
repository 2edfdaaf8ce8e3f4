//! A real sshd on loopback, whose one account is a sandbox.

use std::os::unix::fs::symlink;
use std::process::Child;

use e2e::{Sandbox, binary, find_program, wait_until};
use harness::quote;

/// In its own mount namespace it sees no account and no home of the machine's, and logs no login there.
const START: &str = r#"
    mount -t tmpfs none /run && mkdir -m 755 /run/sshd && mount -t tmpfs none /var/log &&
    mount --bind "$0/passwd" /etc/passwd && exec /usr/sbin/sshd -D -f "$0/sshd_config" -E "$0/log"
"#;

pub(crate) struct Sshd {
    process: Child,
    files: Sandbox,
}

impl Sshd {
    /// After this, `ssh far` in `hub` logs in to `far`, which has shuttle installed.
    pub(crate) fn start(hub: &Sandbox, far: &Sandbox) -> Self {
        let files = Sandbox::bare();
        let (dir, port) = (files.root().display(), files.port());
        for key in ["host", "user"] {
            let path = format!("{dir}/{key}");
            files
                .run("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", &path])
                .ok();
        }

        let bin = far.env().home().join(".local/bin");
        std::fs::create_dir_all(&bin).unwrap();
        for name in ["shuttle", "shuttle-launch"] {
            symlink(binary(name), bin.join(name)).unwrap();
        }
        let variables = far
            .env()
            .vars()
            .map(|(name, value)| quote(&format!("{name}={value}")));
        let variables = Vec::from_iter(variables).join(" ");
        let session = format!(r#"exec env -i {variables} bash -c "$SSH_ORIGINAL_COMMAND""#);
        let session = files.write_program("session", &session);
        let (session, home) = (session.display(), far.env().home().display());
        files.write(
            "passwd",
            &format!("far:*:0:0::{home}:/bin/sh\nsshd:*:100:65534::/run/sshd:/bin/false\n"),
        );
        files.write(
            "sshd_config",
            &format!(
                "ListenAddress 127.0.0.1:{port}\nHostKey {dir}/host\nAuthorizedKeysFile {dir}/user.pub\n\
                 PidFile none\nStrictModes no\nUsePAM no\nAuthenticationMethods publickey\n\
                 PermitUserRC no\nForceCommand {session}\n"
            ),
        );

        files.write(
            "known_hosts",
            &format!("[127.0.0.1]:{port} {}", files.read("host.pub")),
        );
        files.write(
            "ssh_config",
            &format!(
                "HostName 127.0.0.1\nPort {port}\nUser far\nIdentityFile {dir}/user\nIdentitiesOnly yes\n\
                 IdentityAgent none\nUserKnownHostsFile {dir}/known_hosts\nGlobalKnownHostsFile none\n\
                 ControlPath {dir}/%C\n"
            ),
        );
        // ssh finds the real user's configuration whatever HOME is.
        let ssh = find_program("ssh").expect("the tests need ssh");
        hub.write_program(
            "ssh",
            &format!(r#"exec {} -F {dir}/ssh_config "$@""#, ssh.display()),
        );

        let mut unshare = files.command("unshare");
        unshare
            .args(["--mount", "sh", "-c", START])
            .arg(files.root());
        let sshd = Self {
            process: unshare.spawn().unwrap(),
            files,
        };
        wait_until("sshd listens", || {
            sshd.files.read("log").contains("Server listening")
        });
        sshd
    }

    pub(crate) fn logins(&self) -> usize {
        self.files.read("log").matches("Accepted publickey").count()
    }
}

impl Drop for Sshd {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- sshd\n{}", self.files.read("log"));
        }
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
