//! Every verb, route and tool at three sizes of store and with a year of history, by how it grows.

mod cases;
mod past;
mod scene;

use std::time::Duration;

use self::cases::{Case, Cases, Scope};
use self::scene::{Cost, Scene};
use crate::store::Spec;

const SMALL: usize = 100;
const WEEK: i64 = 7;
const YEAR: i64 = 365;
/// Ten times the input may cost twelve times as much.
const STEEPEST: f64 = 1.2;
/// What may not grow may still vary by this factor, and by this much CPU time.
const NOISE: (f64, Duration) = (1.5, Duration::from_millis(3));
/// How many rows the summary has.
const WORST: usize = 10;

#[derive(clap::Args)]
#[group(id = "survey")]
pub(crate) struct Options {
    /// Survey only the cases that contain one of these
    #[arg(long, value_name = "TEXT")]
    only: Vec<String>,
    /// How many times to run a case of the survey
    #[arg(long, default_value_t = 3)]
    runs: usize,
    /// Measure nothing: start a host with --fibers and this much history, print its address, and keep it until stdin closes
    #[arg(long, value_name = "DAYS")]
    serve: Option<i64>,
}

struct Row {
    name: String,
    scope: Scope,
    /// With few fibers, with the usual number, with ten times that, and with few and a year of history.
    costs: Vec<Cost>,
}

impl Row {
    /// For each step up in size, by how much the CPU time grew, and what share that is of what it may.
    fn growths(&self, fibers: usize) -> [(f64, f64); 3] {
        let has_fibers = matches!(self.scope, Scope::Tasks | Scope::Fibers);
        let steps = [
            (0, 1, has_fibers.then_some(fibers as f64 / SMALL as f64)),
            (1, 2, has_fibers.then_some(10.0)),
            (
                0,
                3,
                (self.scope != Scope::Nothing).then_some(YEAR as f64 / WEEK as f64),
            ),
        ];
        steps.map(|(from, to, input)| {
            let (from, to) = (self.costs[from], self.costs[to]);
            let share = |from: Duration, to: Duration, input: Option<f64>| {
                let factor = input.map_or(NOISE.0, |input| input * STEEPEST);
                to.div_duration_f64(from.mul_f64(factor) + NOISE.1)
            };
            let of_command = share(
                from.command,
                to.command,
                input.filter(|_| self.scope != Scope::Tasks),
            );
            let of_both = share(from.cpu(), to.cpu(), input);
            (
                to.cpu().div_duration_f64(from.cpu()),
                of_both.max(of_command),
            )
        })
    }

    fn excess(&self, fibers: usize) -> f64 {
        let shares = self.growths(fibers).map(|(_, share)| share);
        shares.into_iter().fold(0.0, f64::max)
    }

    fn print(&self, fibers: usize) {
        let millis = |time: Duration| match time.as_secs_f64() * 1000.0 {
            short @ ..10.0 => format!("{short:.1}"),
            long => format!("{long:.0}"),
        };
        let cost = |cost: &Cost| format!("{} ({})", millis(cost.cpu()), millis(cost.clock));
        let costs: Vec<_> = self.costs.iter().map(cost).collect();
        let growth = |(growth, share): (f64, f64)| {
            format!("{growth:.1}{}", if share > 1.0 { " !" } else { "" })
        };
        let scope = match self.scope {
            Scope::Nothing => "nothing",
            Scope::Tasks => "tasks",
            Scope::Fibers => "fibers",
            Scope::History => "history",
        };
        let growths = self.growths(fibers).map(growth).join(" | ");
        println!(
            "| `{}` | {scope} | {} | {growths} |",
            self.name,
            costs.join(" | ")
        );
    }
}

/// A step without its input.
fn name_of(case: &Case) -> String {
    let step = case.step.trim_start_matches('!');
    let end = [" <<<", " {"]
        .iter()
        .filter_map(|mark| step.find(mark))
        .min();
    step[..end.unwrap_or(step.len())].to_owned()
}

pub(crate) fn measure(spec: &Spec, options: &Options) {
    if let Some(days) = options.serve {
        let scene = Scene::new(spec, days, 1);
        println!("{} {}", scene.sandbox.url(), scene.sandbox.root().display());
        return std::io::stdin().lines().for_each(drop);
    }
    let cases = Cases::read();
    let is_wanted = |case: &&Case| {
        options.only.is_empty() || options.only.iter().any(|text| case.step.contains(text))
    };
    let wanted: Vec<_> = cases.timed.iter().filter(is_wanted).collect();
    let row = |name, scope| Row {
        name,
        scope,
        costs: Vec::new(),
    };
    let mut rows: Vec<_> = wanted
        .iter()
        .map(|case| row(name_of(case), case.scope))
        .collect();
    let mut start = row("shuttle daemon start".to_owned(), Scope::Fibers);
    let (fibers, mut faults, mut memory) = (spec.fibers, Vec::new(), Vec::new());
    let sizes = [
        (SMALL, WEEK),
        (fibers, WEEK),
        (fibers * 10, WEEK),
        (SMALL, YEAR),
    ];
    for (fibers, days) in sizes {
        eprintln!("Surveying {fibers} fibers and {days} days");
        let mut scene = Scene::new(&spec.with_fibers(fibers), days, options.runs);
        if start.costs.is_empty() {
            let forgotten = cases.forgotten(&scene.sandbox);
            faults.extend(forgotten.iter().map(|name| format!("`{name}` has no case")));
        }
        start.costs.push(scene.start);
        memory.push(format!("{:.0}", scene.resident_mib));
        for (case, row) in wanted.iter().zip(&mut rows) {
            match scene.measure(case, options.runs) {
                Ok(cost) => row.costs.push(cost),
                Err(why) => faults.push(format!(
                    "`{}` failed at {fibers} fibers and {days} days: {:.200}",
                    row.name,
                    why.trim()
                )),
            }
        }
    }
    rows.push(start);
    rows.retain(|row| row.costs.len() == sizes.len());
    rows.sort_by(|a, b| b.excess(fibers).total_cmp(&a.excess(fibers)));

    let print = |title: &str, rows: &[Row]| {
        let large = fibers * 10;
        println!(
            "\n{title}\n\n| Case | May grow with | {SMALL} fibers | {fibers} | {large} | {SMALL}, a year | To {fibers} | To {large} | To a year |\n{}|",
            "|---".repeat(9)
        );
        rows.iter().for_each(|row| row.print(fibers));
    };
    print(
        "The survey, worst first (ms of CPU, then of the clock; growth of the former, with ! if it is too steep)",
        &rows,
    );
    println!("\nLeft out:\n");
    cases.left_out.iter().for_each(|line| println!("- {line}"));

    let steep = rows.iter().filter(|row| row.excess(fibers) > 1.0).count();
    let title = format!(
        "In short: {steep} of {} cases grow too steeply. The worst:",
        rows.len()
    );
    print(&title, &rows[..WORST.min(rows.len())]);
    rows.sort_by_key(|row| std::cmp::Reverse(row.costs[2].cpu()));
    print(
        "The dearest in the largest store:",
        &rows[..WORST.min(rows.len())],
    );
    println!(
        "\nThe daemon's memory after its start: {} MiB.",
        memory.join(", ")
    );
    faults.iter().for_each(|fault| println!("MISSED: {fault}"));
}
