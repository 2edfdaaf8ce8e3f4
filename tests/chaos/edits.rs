//! Edits of the tasks' fibers, which race with the daemon's and the workers' own.

use fastrand::Rng;
use fiber::{Fiber, Status};
use serde_json::json;

use crate::evidence::Event;
use crate::report::Check;
use crate::soak::Soak;
use crate::tasks::{Stage, Task};

/// Adds a tag to one of the host's tasks: with `felt`, through its daemon, or through another's.
pub(crate) fn edit(soak: &Soak, n: usize, rng: &mut Rng) {
    if soak.is_resting() {
        return;
    }
    let (host, tag) = (&soak.hosts[n], format!("t{:x}", rng.u32(..)));
    let way = rng.usize(..4);
    let is_open =
        |task: &Task| task.host == n && matches!(task.stage, Stage::Armed | Stage::Retiring);
    soak.tasks.with_one(rng, is_open, |task| {
        let request = json!({"fiber_id": task.id, "origin": host.name, "add": [tag]});
        let is_acknowledged = match soak.hosts.get(way) {
            Some(asked) => asked.acknowledges("/felt-edit", &request),
            None => host.felt(["edit", &task.id, "--tag", &tag]).code == Some(0),
        };
        if is_acknowledged {
            soak.tasks.update(&task.id, |task| task.tags.push(tag));
            soak.report.count("edits acknowledged");
        } else {
            soak.report.count("edits refused or unanswered");
        }
    });
}

/// The fiber has its body, each acknowledged tag once, and an acknowledged close.
pub(crate) fn judge(soak: &Soak, task: &Task) {
    let host = &soak.hosts[task.host];
    let name = format!("{} on {}", task.id, host.name);
    let judge = |is_kept: bool, what: &str| {
        let fault = (!is_kept).then(|| format!("{name} has lost {what}"));
        soak.report.judge(Check::WriteKept, fault);
    };
    let was_closed = task.evidence.events().contains(&Event::Closed);
    let Ok(fiber) = Fiber::read(&host.fiber_path(&task.id), &task.id) else {
        return judge(false, "its file");
    };
    judge(fiber.body == task.body().trim(), "its body");
    if was_closed {
        judge(fiber.status == Some(Status::Closed), "its close");
    }
    for tag in &task.tags {
        let copies = fiber.tags.iter().filter(|it| *it == tag).count();
        judge(copies == 1, &format!("the one copy of the tag {tag}"));
    }
}
