//! Worktrees under a `.gitconfig` that its user has set up in their own way.

use e2e::Sandbox;

use super::repository;

const FUSSY: &str = r#"
[core]
autocrlf = true
quotePath = true
[color]
ui = always
[diff]
noprefix = true
mnemonicPrefix = true
external = false
[log]
showSignature = true
[status]
short = true
branch = true
showUntrackedFiles = no
[merge]
ff = false
verifySignatures = true
[branch "main"]
mergeOptions = --squash
[commit]
gpgSign = true
[gpg]
program = signer
"#;

/// It speaks GnuPG's status protocol, and finds every signature good.
const SIGNER: &str = r#"cat > /dev/null
case "$*" in
*--verify*) printf '[GNUPG:] NEWSIG\n[GNUPG:] GOODSIG 1 Test\n[GNUPG:] TRUST_ULTIMATE 0 pgp\n' ;;
*) [ -e ~/locked ] && { echo 'the key is locked' >&2; exit 2; }
   printf '\n[GNUPG:] SIG_CREATED D\n' >&2
   printf -- '-----BEGIN PGP SIGNATURE-----\n\nx\n-----END PGP SIGNATURE-----\n' ;;
esac"#;

fn be_fussy(sandbox: &Sandbox) {
    sandbox.write_program("signer", SIGNER);
    let usual = sandbox.read("home/.gitconfig");
    sandbox.write("home/.gitconfig", &format!("{usual}{FUSSY}"));
}

#[test]
fn work_is_shown_and_merged_with_a_signature_whatever_gitconfig_says() {
    let (_daemon, sandbox) = repository();
    be_fussy(&sandbox);
    sandbox.add_worktree_task("job", &[]);
    sandbox.finish_work(
        "job",
        1,
        r#"echo words > "$(printf 'caf\303\251 au lait')""#,
    );
    let diff = sandbox.shuttle(["diff", "job"]).ok();
    assert!(
        diff.starts_with("café au lait (new, +1 -0)") && diff.contains("+words"),
        "{diff}"
    );

    let lock = sandbox.write("home/locked", "");
    let accept = || sandbox.shuttle(["review", "job", "--accept"]);
    accept().fails_with("sign");
    std::fs::remove_file(lock).unwrap();
    accept().ok();
    let merge = sandbox.sh("git cat-file commit main");
    assert!(
        merge.contains("Merge shuttle/job") && merge.contains("gpgsig"),
        "{merge}"
    );
    assert!(sandbox.project().join("café au lait").exists());
}
