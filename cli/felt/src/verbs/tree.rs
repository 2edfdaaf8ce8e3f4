use std::collections::HashMap;

use fiber::{Entry, Listing, Result, id};

use crate::Context;
use crate::listing::print_icon;
use crate::printer::{BOLD, DIM, Printer};

/// A nested id that is longer is shortened to its last segment.
const LONGEST_ID: usize = 24;

/// Draw the fibers as a tree, whatever their status
#[derive(clap::Args)]
#[command(after_help = "Examples:
  felt tree -L 1
  felt tree fix-login")]
pub(crate) struct Args {
    /// Draw only this fiber and those below it
    #[arg(add = crate::fiber_ids())]
    id: Option<String>,

    /// Stop N levels below the top, and count what is cut off
    #[arg(
        short = 'L',
        long,
        value_name = "N",
        default_value_t = 0,
        hide_default_value = true
    )]
    depth: usize,
}

pub(crate) fn run(args: Args, context: &mut Context) -> Result<()> {
    let store = context.store()?;
    let top = args
        .id
        .map(|query| store.resolve(&query, store.root()))
        .transpose()?;
    top.as_ref().map(|top| top.read()).transpose()?;
    let index = context.index(
        top.as_ref()
            .and_then(|top| top.enclosing.as_ref())
            .unwrap_or(&store),
    );
    let tree = Tree::new(&index.entries);
    let roots = match &top {
        Some(top) => index
            .entries
            .iter()
            .position(|entry| entry.id() == top.id)
            .into_iter()
            .collect(),
        None => tree.roots.clone(),
    };

    if context.globals.json {
        let (out, listing) = context.for_json(false);
        out.json_array(&roots, |root| tree.listing(*root, &listing));
        return Ok(());
    }
    if roots.is_empty() {
        context.out.line("No fibers found");
    }
    let depth = if args.depth == 0 {
        usize::MAX
    } else {
        args.depth
    };
    for root in roots {
        tree.print(&mut context.out, root, &mut "    ".to_owned(), depth);
    }
    Ok(())
}

/// Fibers, by their places in `entries`. Each list is sorted by id.
struct Tree<'a> {
    entries: &'a [Entry],
    roots: Vec<usize>,
    children: Vec<Vec<usize>>,
}

impl<'a> Tree<'a> {
    fn new(entries: &'a [Entry]) -> Self {
        let places: HashMap<&str, usize> = entries.iter().map(Entry::id).zip(0..).collect();
        let mut tree = Self {
            entries,
            roots: Vec::new(),
            children: vec![Vec::new(); entries.len()],
        };
        for (place, entry) in entries.iter().enumerate() {
            places
                .get(id::parent(entry.id()))
                .map_or(&mut tree.roots, |parent| &mut tree.children[*parent])
                .push(place);
        }
        for siblings in tree.children.iter_mut().chain([&mut tree.roots]) {
            siblings.sort_by_key(|place| entries[*place].id());
        }
        tree
    }

    fn listing(&self, place: usize, one: &impl Fn(&'a Entry) -> Listing<'a>) -> Listing<'a> {
        let children = self.children[place]
            .iter()
            .map(|child| self.listing(*child, one))
            .collect();
        Listing {
            children,
            ..one(&self.entries[place])
        }
    }

    fn count_below(&self, place: usize) -> usize {
        self.children[place]
            .iter()
            .map(|child| 1 + self.count_below(*child))
            .sum()
    }

    /// Finishes the line of the fiber at `place`, and prints its children after `margin`.
    fn print(&self, out: &mut Printer, place: usize, margin: &mut String, depth: usize) {
        let (entry, children) = (&self.entries[place], &self.children[place]);
        print_icon(out, &entry.fiber);
        match entry.id() {
            id if id.len() > LONGEST_ID && id.contains('/') => {
                out.span(DIM, ".../").span(BOLD, id::basename(id))
            }
            id => out.span(BOLD, id),
        };
        out.plain("  ").line(&entry.fiber.name);
        if depth == 0 && !children.is_empty() {
            out.span(
                DIM,
                &format!("{margin}└── … ({} more below)", self.count_below(place)),
            )
            .end();
            return;
        }
        let width = margin.len();
        for child in children {
            let (branch, below) = if children.last() == Some(child) {
                ("└── ", "    ")
            } else {
                ("├── ", "│   ")
            };
            out.span(DIM, margin).span(DIM, branch);
            margin.push_str(below);
            self.print(out, *child, margin, depth - 1);
            margin.truncate(width);
        }
    }
}
