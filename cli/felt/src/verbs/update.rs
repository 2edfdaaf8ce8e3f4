use std::cmp::Ordering;
use std::path::Path;
use std::process::Command;

use fiber::{Error, Result};
use semver::Version;

use crate::release::{CargoInstall, Release, Source};
use crate::system::{at, own_path, stdout_of};
use crate::{Context, note, warn};

/// Replace felt, and shuttle beside it, with the newest release
///
/// Nothing is replaced until the archive matches its checksum and its programs run here. The plugin
/// is then refreshed wherever it is installed. If cargo installed felt, this prints the command to run.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  felt update
  felt update --check --source ~/Downloads/felt")]
pub(crate) struct Args {
    /// Where the releases are: an https URL or a directory [env: FELT_RELEASE_SOURCE]
    #[arg(long, value_name = "URL|DIR")]
    source: Option<String>,

    /// Only say whether there is a newer release
    #[arg(long)]
    check: bool,
}

pub(crate) fn run(args: Args, context: &mut Context) -> Result<()> {
    let felt = own_path()?;
    if let Some(cargo) = CargoInstall::of(&felt).filter(|_| !args.check) {
        context
            .out
            .line("cargo installed this felt, so update it with:");
        for command in cargo.updates() {
            context.out.line(format!("  {command}"));
        }
        context.out.line("  felt setup refresh");
        return Ok(());
    }
    let source = Source::choose(args.source)?;
    let release = source.newest()?;
    let (current, offered) = (env!("CARGO_PKG_VERSION"), &release.version);
    let own_version = Version::parse(current).expect("cargo has checked the version");
    let news = match offered.cmp_precedence(&own_version) {
        Ordering::Less => {
            return Err(Error::Refused(format!(
                "the newest release there is {offered}, older than this felt {current}; to go back, unpack it by hand"
            )));
        }
        Ordering::Equal => format!("felt {current} is the newest release"),
        Ordering::Greater if args.check => {
            format!("felt {offered} is out, and this is {current}; run `felt update`")
        }
        Ordering::Greater => return install(&source, &release, &felt, context),
    };
    context.out.line(news);
    Ok(())
}

fn install(source: &Source, release: &Release, felt: &Path, context: &mut Context) -> Result<()> {
    let dir = felt.parent().unwrap_or(felt);
    // Here, not in the temporary directory, where programs may not be allowed to run.
    let staged = tempfile::Builder::new()
        .prefix(".felt-update-")
        .tempdir_in(dir)
        .map_err(|cause| {
            Error::Refused(format!(
                "cannot write in {} ({cause}); update felt as whoever installed it",
                dir.display()
            ))
        })?;
    release.unpack(source, staged.path())?;

    // Other projects have a program of that name, but not this verb.
    let shuttle = dir.join("shuttle");
    let has_shuttle =
        shuttle.is_file() && stdout_of(Command::new(&shuttle).arg("contract")).is_ok();
    if shuttle.is_file() && !has_shuttle {
        note(format_args!(
            "{} does not answer as our shuttle does, so it is left alone",
            shuttle.display()
        ));
    }
    // felt goes last, so that an update that is cut short can be run again.
    let programs = [("shuttle", &*shuttle), ("felt", felt)];
    let programs = &programs[usize::from(!has_shuttle)..];
    for (name, _) in programs {
        release.try_out(&staged.path().join(name))?;
    }
    // It has no version to be asked for.
    let launch = ("shuttle-launch", &*dir.join("shuttle-launch"));
    let launch = (has_shuttle && staged.path().join(launch.0).exists()).then_some(&launch);
    for (name, path) in launch.into_iter().chain(programs) {
        std::fs::read(staged.path().join(name))
            .and_then(|bytes| fiber::fs::replace(path, &bytes, 0o755))
            .map_err(at(path))?;
        context
            .out
            .line(format!("Updated {} to {}", path.display(), release.version));
    }
    let man = dir.with_file_name("share/man/man1");
    for (name, path) in programs {
        if man.join(format!("{name}.1")).exists() {
            stdout_of(Command::new(path).arg("man").arg(&man)).map_or_else(warn, drop);
        }
    }
    if has_shuttle {
        context.out.line(
            "A running daemon stays on the old version until you restart it; its workers carry on",
        );
    }
    let _ = context.out.flush();
    // The new plugin is in the new program.
    let refreshed = Command::new(felt).args(["setup", "refresh"]).status();
    match refreshed.is_ok_and(|status| status.success()) {
        true => Ok(()),
        false => Err(Error::Refused(
            "felt is updated, but its plugin is not everywhere; run `felt setup refresh`"
                .to_owned(),
        )),
    }
}
