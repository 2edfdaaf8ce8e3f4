//! An actor that does as it is told and writes down what happens to it.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use runtime::{Actor, ActorRef, Backoff, Child, Failure, Handle, Reply, Supervisor, Tasks, Tree};

pub(crate) const SECOND: Duration = Duration::from_secs(1);

pub(crate) enum Order {
    Fail,
    Panic,
    Quit,
    Hang,
    Note(&'static str),
    Ping(Reply<()>),
    Lend(Reply<Tasks<Order>>),
}

#[derive(Clone, Copy)]
pub(crate) enum Flaw {
    FailsToStart,
    StartsIn(Duration),
    StopsIn(Duration),
}

#[derive(Clone, Default)]
pub(crate) struct Lab {
    log: Arc<Mutex<Vec<String>>>,
    handles: Arc<Mutex<HashMap<String, Handle<Order>>>>,
    flaws: Arc<Mutex<HashMap<String, Flaw>>>,
}

impl Lab {
    pub(crate) fn child(&self, name: &str) -> Child {
        let probe = Probe {
            lab: self.clone(),
            name: name.to_owned(),
        };
        Child::actor(name, &self.handle(name), move |tasks| {
            (probe.clone(), tasks)
        })
    }

    /// Adds a child for each letter of `names`, and restarts without backoff, as Erlang does.
    pub(crate) fn family(&self, supervisor: Supervisor, names: &str) -> Supervisor {
        let add =
            |supervisor: Supervisor, name: char| supervisor.child(self.child(&name.to_string()));
        names.chars().fold(supervisor.backoff(Backoff::NONE), add)
    }

    /// Starts the tree and forgets the log of its start.
    pub(crate) async fn start(&self, root: Supervisor) -> Tree {
        let tree = Tree::start(root).await.unwrap();
        self.log().await;
        tree
    }

    pub(crate) fn handle(&self, name: &str) -> Handle<Order> {
        self.handles
            .lock()
            .unwrap()
            .entry(name.to_owned())
            .or_default()
            .clone()
    }

    pub(crate) fn flaw(&self, name: &str, flaw: Flaw) {
        self.flaws.lock().unwrap().insert(name.to_owned(), flaw);
    }

    pub(crate) fn mend(&self, name: &str) {
        self.flaws.lock().unwrap().remove(name);
    }

    pub(crate) fn note(&self, line: String) {
        self.log.lock().unwrap().push(line);
    }

    /// Gives an order, and returns what followed.
    pub(crate) async fn tell(&self, name: &str, order: Order) -> String {
        assert!(self.handle(name).cast(order), "{name} is down");
        self.log().await
    }

    /// What has happened since the last look: `+a` started, `-a` stopped in good order.
    pub(crate) async fn log(&self) -> String {
        self.log_after(Duration::from_millis(1)).await
    }

    /// A paused clock moves only when every task is idle, so this waits for all that is due.
    pub(crate) async fn log_after(&self, wait: Duration) -> String {
        tokio::time::sleep(wait).await;
        std::mem::take(&mut *self.log.lock().unwrap()).join(" ")
    }
}

#[derive(Clone)]
struct Probe {
    lab: Lab,
    name: String,
}

impl Probe {
    fn flaw(&self) -> Option<Flaw> {
        self.lab.flaws.lock().unwrap().get(&self.name).copied()
    }
}

impl Actor for Probe {
    type Msg = Order;
    type State = Tasks<Order>;
    type Arguments = Tasks<Order>;

    async fn pre_start(
        &self,
        _: ActorRef<Order>,
        tasks: Tasks<Order>,
    ) -> Result<Tasks<Order>, Failure> {
        match self.flaw() {
            Some(Flaw::FailsToStart) => {
                self.lab.note(format!("!{}", self.name));
                return Err("no luck".into());
            }
            Some(Flaw::StartsIn(time)) => tokio::time::sleep(time).await,
            _ => {}
        }
        self.lab.note(format!("+{}", self.name));
        Ok(tasks)
    }

    async fn handle(
        &self,
        myself: ActorRef<Order>,
        order: Order,
        tasks: &mut Tasks<Order>,
    ) -> Result<(), Failure> {
        match order {
            Order::Fail => return Err("told to fail".into()),
            Order::Panic => panic!("told to"),
            Order::Quit => myself.stop(None),
            Order::Hang => std::future::pending().await,
            Order::Note(note) => self.lab.note(note.to_owned()),
            Order::Ping(reply) => drop(reply.send(())),
            Order::Lend(reply) => drop(reply.send(tasks.clone())),
        }
        Ok(())
    }

    async fn post_stop(&self, _: ActorRef<Order>, _: &mut Tasks<Order>) -> Result<(), Failure> {
        if let Some(Flaw::StopsIn(time)) = self.flaw() {
            tokio::time::sleep(time).await;
        }
        self.lab.note(format!("-{}", self.name));
        Ok(())
    }
}

pub(crate) fn last_failure(tree: &Tree, path: &str) -> String {
    tree.snapshot()
        .find(path)
        .unwrap()
        .last_failure
        .clone()
        .unwrap()
        .reason
}
