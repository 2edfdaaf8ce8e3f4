//! Where releases come from.
//!
//! curl does the downloading: it knows the system's certificates and proxies, and keeps a TLS
//! library out of a program that starts on each of an agent's tool calls.

use std::io::Read;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use fiber::{Error, Result};
use http::Uri;

use crate::system::at;

pub(crate) enum Source {
    Directory(PathBuf),
    Https(String),
    Loopback(String),
}

impl Source {
    /// The flag's, else the variable's now, else the variable's when this program was built.
    pub(crate) fn choose(flag: Option<String>) -> Result<Self> {
        let built_in = option_env!("FELT_RELEASE_SOURCE").map(str::to_owned);
        let mut given = [flag, std::env::var("FELT_RELEASE_SOURCE").ok(), built_in]
            .into_iter()
            .flatten();
        let text = given.find(|text| !text.trim().is_empty()).ok_or_else(|| {
            Error::Refused(
                "this felt was built with no release source; name one with --source or FELT_RELEASE_SOURCE, \
                 or run `make install` in a newer checkout and then `felt setup refresh`"
                    .to_owned(),
            )
        })?;
        Self::parse(text.trim())
    }

    fn parse(text: &str) -> Result<Self> {
        if !text.contains("://") {
            return Ok(Self::Directory(text.into()));
        }
        let uri = text.parse::<Uri>().unwrap_or_default();
        let is_loopback = uri.authority().is_some_and(|authority| {
            let host = authority.host().trim_matches(['[', ']']);
            !authority.as_str().contains('@')
                && (host == "localhost"
                    || host
                        .parse::<IpAddr>()
                        .is_ok_and(|address| address.is_loopback()))
        });
        let base = text.trim_end_matches('/').to_owned();
        match uri.scheme_str() {
            Some("https") => Ok(Self::Https(base)),
            Some("http") if is_loopback => Ok(Self::Loopback(base)),
            _ => Err(Error::Refused(format!(
                "cannot take a release from {text}; use an https URL or a directory (plain http is for loopback only)"
            ))),
        }
    }

    pub(super) fn fetch(&self, name: &str, limit: u64) -> Result<Vec<u8>> {
        match self {
            Self::Directory(dir) => {
                let path = dir.join(name);
                read_up_to(std::fs::File::open(&path).map_err(at(&path))?, limit, &path)
            }
            Self::Https(base) => download(&format!("{base}/{name}"), &[], limit),
            Self::Loopback(base) => download(&format!("{base}/{name}"), &["--noproxy", "*"], limit),
        }
    }
}

fn read_up_to(reader: impl Read, limit: u64, name: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader
        .take(limit + 1)
        .read_to_end(&mut bytes)
        .map_err(at(name))?;
    match bytes.len() as u64 > limit {
        true => Err(Error::Refused(format!(
            "{} is over the limit of {} MiB; check the source",
            name.display(),
            limit >> 20
        ))),
        false => Ok(bytes),
    }
}

fn download(url: &str, flags: &[&str], limit: u64) -> Result<Vec<u8>> {
    let mut command = Command::new("curl");
    command
        .args([
            "--disable",
            "--fail",
            "--silent",
            "--show-error",
            "--globoff",
        ])
        .args(["--location", "--proto-redir", "=https"])
        .args(["--connect-timeout", "30", "--speed-time", "60"])
        .args(flags)
        .args(["--url", url]);
    command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let no_curl = |cause| {
        Error::Refused(format!(
            "cannot run curl ({cause}); install it, or download the release and name its directory with --source"
        ))
    };
    let mut curl = command.spawn().map_err(no_curl)?;
    // Past the limit the pipe closes, which ends curl.
    let body = read_up_to(
        curl.stdout.take().expect("stdout is piped"),
        limit,
        url.as_ref(),
    );
    let (output, body) = (curl.wait_with_output().map_err(no_curl)?, body?);
    match output.status.success() {
        true => Ok(body),
        false => Err(Error::Refused(format!(
            "cannot download {url}: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::Source;

    #[test]
    fn plain_http_is_for_loopback_only() {
        for url in [
            "http://127.0.0.1:8/a",
            "http://[::1]:8",
            "http://localhost/",
        ] {
            assert!(
                matches!(Source::parse(url), Ok(Source::Loopback(_))),
                "{url}"
            );
        }
        for url in [
            "http://releases.invalid",
            "http://127.0.0.1.invalid/",
            "http://localhost@releases.invalid/",
            "http://releases.invalid\\@localhost/",
            "ftp://127.0.0.1/",
            "file:///releases",
        ] {
            assert!(Source::parse(url).is_err(), "{url}");
        }
        assert!(matches!(
            Source::parse("https://releases.invalid/"),
            Ok(Source::Https(_))
        ));
    }
}
