//! What `install`, `repeat` and `pin` assume, and what they tell their user next.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use lifecycle::{Kind, Surface};

use crate::client::Down;
use crate::context::{Context, Found, Registered, cwd};
use crate::output::{note, warn};

/// The project around the current directory, if the fiber is its own. A home is no project.
pub(crate) fn usual_dir(context: &Context, found: &Found, host: Option<&str>) -> Option<String> {
    let here = config::host_id(&context.env).ok()?;
    let dir = found.location.store.canonicalize().ok()?;
    let is_usual = !found.is_elsewhere
        && host.is_none_or(|host| host == here)
        && cwd().ok()?.starts_with(&dir)
        && context.env.home().canonicalize().ok().as_ref() != Some(&dir);
    is_usual.then(|| dir.to_string_lossy().into_owned())
}

/// Whatever stands between a new task and its worker. `is_first` is for a host that has run none.
pub(crate) fn say_what_follows(context: &Context, found: &Found, is_first: bool) -> Result<()> {
    let (site, task) = (context.site()?, found.location.read()?);
    let (settings, id) = (site.settings(), &task.id);
    let Some(block) = &task.block else {
        return Ok(());
    };
    let zone = TimeZone::system();
    if block.schedule.as_ref().is_some_and(|it| it.tz == "UTC")
        && !zone.to_offset(Timestamp::now()).is_zero()
        && let Some(name) = zone.iana_name()
    {
        note(format_args!(
            "Its schedule is in UTC; `shuttle reshape {id} -z {name}` puts it in this machine's time."
        ));
    }
    if let Some(host) = task.host().filter(|host| *host != settings.host_id) {
        let stranger = match context.is_member(host) {
            Ok(true) => "",
            _ => " `shuttle fleet` does not list it, so check the name.",
        };
        note(format_args!(
            "{host} needs the file: commit it and `felt sync --push` here, then `felt sync` there.{stranger}"
        ));
        return Ok(());
    }
    if !task.is_armed() || !Registered::new(settings).holds(&task.path) {
        return Ok(());
    }
    let daemon = context
        .client()
        .and_then(|it| it.connect(Duration::from_secs(1)));
    if let Some(down) = daemon.err().filter(|error| error.is::<Down>()) {
        note(format_args!("It cannot start, as {down}."));
    }
    let agent = block.resolve_agent(&settings.agents);
    let dir = dispatch::working_dir(&settings.env, &task, block);
    let (Surface::Cli, Ok(agent), Ok(dir)) = (block.surface, agent, dir) else {
        return Ok(());
    };
    if let Err(refusal) = dispatch::check_wrapper(&settings.env, &agent, &dir) {
        warn(format_args!(
            "{refusal} `shuttle set-agent {id} AGENT` chooses another."
        ));
    } else if is_first && task.kind() == Kind::Oneshot {
        note(format_args!(
            "`shuttle attach {id}` joins its worker, which may first ask you to trust {}.",
            dir.display()
        ));
    }
    Ok(())
}
