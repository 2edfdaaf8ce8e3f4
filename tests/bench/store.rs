//! A store shaped like a working one, the same for the same seed.

use std::fmt::{self, Write};
use std::process::Command;
use std::time::Duration;

use clap::ValueEnum;
use e2e::{HOST, Sandbox};
use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};

const WORDS: &str = "anchor batch bias binning cache calibration catalog cluster covariance cursor deploy drift \
    estimator export fixture gradient index jackknife kernel latency ledger likelihood loader mask migration noise \
    parser patch pipeline posterior prior quota redshift release replica residual retry sampler schema shear signal \
    snapshot spectrum survey template tracer variance weights window";
const TAGS: [&str; 8] = [
    "methods", "decision", "question", "bug", "infra", "paper", "data", "review",
];
/// Caches distrust a file for a tick of the coarsest clock after it was written.
const SETTLING: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub(crate) struct Spec {
    /// The size of the store. A tenth of its fibers have a shuttle block
    #[arg(long, default_value_t = 10_000)]
    pub(crate) fibers: usize,
    #[arg(long, default_value_t = 1)]
    seed: u64,
    #[arg(long, value_enum, default_value_t = Shape::Mixed)]
    shape: Shape,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Shape {
    /// Up to four deep
    Mixed,
    Flat,
    /// Up to twelve deep
    Deep,
}

impl fmt::Display for Spec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} fibers, {}, seed {}",
            self.fibers,
            format!("{:?}", self.shape).to_lowercase(),
            self.seed
        )
    }
}

/// The ids of a store that has been written.
pub(crate) struct Written {
    pub(crate) ids: Vec<String>,
    /// Those with a block, all of them drafts.
    pub(crate) drafts: Vec<String>,
}

impl Spec {
    pub(crate) fn with_fibers(&self, fibers: usize) -> Self {
        Self { fibers, ..*self }
    }

    pub(crate) fn write(&self, sandbox: &Sandbox) -> Written {
        let mut writer = Writer {
            rng: Rng::with_seed(self.seed),
            words: WORDS.split_whitespace().collect(),
        };
        let block = format!(
            "shuttle:\n    kind: oneshot\n    host: {HOST}\n    project_dir: {}\n",
            sandbox.project().display()
        );
        let (max_depth, parent_share) = match self.shape {
            Shape::Mixed => (4, 0.2),
            Shape::Flat => (1, 0.0),
            Shape::Deep => (12, 0.6),
        };
        let (mut written, mut parents) = (
            Written {
                ids: Vec::new(),
                drafts: Vec::new(),
            },
            Vec::<String>::new(),
        );
        for number in 0..self.fibers {
            let slug = format!("{}-{number}", writer.words(2).replace(' ', "-"));
            let parent = writer
                .rng
                .choice(&parents)
                .filter(|_| writer.rng.f64() < 0.93);
            let id = parent.map_or(slug.clone(), |parent| format!("{parent}/{slug}"));
            let block = (number % 10 == 5).then_some(block.as_str());
            let path = sandbox.fiber_path(&id);
            let text = writer
                .frontmatter(block)
                .and_then(|head| Ok(head + &writer.body(&written.ids)?));
            std::fs::create_dir_all(path.with_file_name("")).expect("make a fiber's directory");
            std::fs::write(&path, text.expect("format a fiber")).expect("write a fiber");
            if writer.rng.f64() < 0.05 {
                std::fs::write(path.with_file_name("results.csv"), "bin,value\n1,0.5\n")
                    .expect("write a companion");
            }
            if id.split('/').count() < max_depth && writer.rng.f64() < parent_share {
                parents.push(id.clone());
            }
            written.drafts.extend(block.map(|_| id.clone()));
            written.ids.push(id);
        }
        nix::unistd::sync();
        std::thread::sleep(SETTLING);
        written
    }
}

/// A search that reads every fiber and finds nothing.
pub(crate) fn read_floor(sandbox: &Sandbox) -> Command {
    let mut rg = sandbox.command(e2e::find_program("rg").expect("the benchmarks need ripgrep"));
    rg.args([
        "-l",
        "--hidden",
        "--no-ignore",
        "-g",
        "*.md",
        "zyzzyva",
        ".felt",
    ]);
    rg
}

struct Writer {
    rng: Rng,
    words: Vec<&'static str>,
}

impl Writer {
    fn words(&mut self, count: usize) -> String {
        (0..count)
            .map(|_| self.words[self.rng.usize(..self.words.len())])
            .collect::<Vec<_>>()
            .join(" ")
    }

    fn frontmatter(&mut self, block: Option<&str>) -> Result<String, fmt::Error> {
        let created = Timestamp::constant(1_767_225_600, 0)
            + SignedDuration::from_secs(self.rng.i64(0..300 * 86_400));
        let uid =
            ulid::Ulid::from_parts(created.as_millisecond().cast_unsigned(), self.rng.u128(..));
        let name_words = self.rng.usize(2..=6);
        let mut text = format!("---\nid: {uid}\nname: {}\n", self.words(name_words));
        let status = match self.rng.u8(..100) {
            _ if block.is_some() => "open",
            0..45 => "",
            45..88 => "closed",
            88..97 => "open",
            _ => "active",
        };
        if !status.is_empty() {
            writeln!(text, "status: {status}")?;
        }
        let tag_count = self.rng.usize(0..=3);
        match self.rng.choose_multiple(TAGS, tag_count) {
            tags if tags.is_empty() => {}
            tags if self.rng.f64() < 0.3 => writeln!(text, "tags: [{}]", tags.join(", "))?,
            tags => writeln!(text, "tags:\n    - {}", tags.join("\n    - "))?,
        }
        writeln!(text, "created-at: {created}")?;
        if status == "closed" {
            writeln!(
                text,
                "closed-at: {}",
                created + SignedDuration::from_hours(30)
            )?;
        }
        match self.rng.u8(..10) {
            0..4 => writeln!(
                text,
                "outcome: '{}: {} — 2% off'",
                self.words(6),
                self.words(14)
            )?,
            4..6 => writeln!(
                text,
                "outcome: |-\n    {}\n    {}",
                self.words(14),
                self.words(12)
            )?,
            _ => {}
        }
        if self.rng.f64() < 0.1 {
            writeln!(
                text,
                "review:\n    score: {}\n    blind: true",
                self.rng.u8(1..=5)
            )?;
        }
        Ok(text + block.unwrap_or_default() + "---\n")
    }

    /// From a line to tens of kilobytes: the number of paragraphs is log-normal.
    fn body(&mut self, earlier: &[String]) -> Result<String, fmt::Error> {
        let normal = (0..12).map(|_| self.rng.f64()).sum::<f64>() - 6.0;
        let mut text = String::new();
        for _ in 0..((1.3 + 0.9 * normal).exp() as usize + 1).min(120) {
            let length = self.rng.usize(20..=70);
            write!(text, "\n{}.", self.words(length))?;
            if let Some(id) = self.rng.choice(earlier).filter(|_| self.rng.f64() < 0.3) {
                write!(text, " See [[{id}]].")?;
            }
            text.push('\n');
        }
        Ok(text)
    }
}
