//! What can be asked of the mesh. Tools, the command line, the board and connectors all come here.

use std::time::Duration;

use lifecycle::Key;
use tokio::sync::broadcast::error::RecvError;

use crate::address::project_of_room;
use crate::ledger::Sending;
use crate::{
    Address, Caller, Claim, Code, Decision, Draft, Envelope, Event, Filter, FleetEntry, Ledger,
    Mesh, MessageId, Operation, Proposal, Query, Receipt, Record, ReplyMode, Result, Room,
    RoomPage, Settlement, Upload, room_name,
};

impl Mesh {
    /// Returns after the commit. A message to a fiber starts nothing.
    pub async fn send(&self, caller: &Caller, draft: Draft) -> Result<Receipt> {
        self.send_as(caller, draft, Sending::Live).await
    }

    pub(crate) async fn send_as(
        &self,
        caller: &Caller,
        mut draft: Draft,
        sending: Sending,
    ) -> Result<Receipt> {
        draft.content.check()?;
        if let Address::Room(room) = &draft.to {
            self.admit_to_room(caller, room)?;
        }
        draft.to = self.resolve(draft.to).await?;
        let caller = caller.clone();
        self.write(move |ledger, now| ledger.send(&caller, draft, sending, now))
            .await
    }

    /// Like [`send`](Self::send), with files that are kept as long as the message.
    pub async fn send_files(
        &self,
        caller: &Caller,
        mut draft: Draft,
        uploads: Vec<Upload>,
    ) -> Result<Receipt> {
        let (files, id) = (self.files().clone(), draft.id.clone());
        let stored = blocking(move || {
            draft.content.attachments = uploads.iter().map(Upload::attachment).collect();
            draft.content.check()?;
            let mut pairs = draft.content.attachments.iter().zip(&uploads);
            pairs.try_for_each(|(attachment, upload)| {
                files.store(&draft.id, attachment, &upload.bytes)
            })?;
            Ok(draft)
        });
        let sent = match stored.await {
            Ok(draft) => self.send(caller, draft).await,
            Err(error) => Err(error),
        };
        let sought = id.clone();
        if sent.is_err() && self.read(move |ledger| ledger.needs_files(&sought)).await == Ok(false)
        {
            self.files().discard(&id);
        }
        sent
    }

    /// Gives a fiber by its key, and anything on this host with the host's name.
    pub async fn resolve(&self, address: Address) -> Result<Address> {
        if !address.is_on(self.host()) {
            return Ok(address);
        }
        let (name, may_be_agent) = match &address {
            Address::Agent { name, .. } if self.router().present.contains_key(name) => {
                return Ok(Address::agent(name, self.host()));
            }
            Address::Agent { name, .. } => (name.clone(), true),
            Address::Fiber { fiber, .. } => (fiber.clone(), false),
            _ => return Ok(address),
        };
        if may_be_agent {
            let (sought, is_reserved) = (name.clone(), crate::address::check_name(&name).is_err());
            if is_reserved
                || self
                    .read(move |ledger| ledger.current_name(&sought))
                    .await?
                    .is_some()
            {
                return Ok(Address::agent(&name, self.host()));
            }
        }
        match self.locate(name.clone()).await {
            Ok((key, owner)) => Ok(Address::fiber(
                key.as_str(),
                owner.as_deref().unwrap_or(self.host()),
            )),
            Err(error) if error.code != Code::NoRoute => Err(error),
            Err(_) if let Some(found) = self.find_elsewhere(&address)? => Ok(found),
            Err(_) if may_be_agent => Ok(Address::agent(&name, self.host())),
            Err(error) => Err(error),
        }
    }

    /// A fiber's key, and the host that owns it.
    async fn locate(&self, name: String) -> Result<(Key, Option<String>)> {
        let mut overviews = self.control().subscribe();
        let ready = overviews
            .wait_for(|overview| overview.is_ready)
            .await
            .map(|overview| overview.index.clone());
        let index = ready.map_err(|_| Code::Unavailable.because("the daemon is stopping"))?;
        blocking(move || {
            let no_route = |error: &dyn std::fmt::Display| Code::NoRoute.because(error.to_string());
            let listed = index
                .entries()
                .iter()
                .find(|entry| entry.task.key.as_str() == name && !entry.task.has_uid);
            let task = match listed {
                Some(entry) => lifecycle::Task::clone(&entry.task),
                None => index
                    .locate(&name)
                    .map_err(|error| no_route(&error))?
                    .read()
                    .map_err(|error| match error.is_shortage() {
                        // The fiber is there, so its message must wait and not bounce.
                        true => Code::Unavailable.because(error.to_string()),
                        false => no_route(&error),
                    })?,
            };
            Ok((task.key.clone(), task.host().map(str::to_owned)))
        })
        .await
    }

    pub(crate) fn admit(&self, caller: &Caller, project: &str) -> Result<()> {
        if caller.is_operator()
            || self
                .config()
                .projects
                .admits(project, &self.address(&caller.name))
        {
            return Ok(());
        }
        Err(Code::NotAdmitted.because(format!(
            "the project {project} does not admit {}; see \"projects\" in mesh.json",
            caller.name
        )))
    }

    fn admit_to_room(&self, caller: &Caller, room: &str) -> Result<()> {
        project_of_room(&caller.room(room)).map_or(Ok(()), |project| self.admit(caller, project))
    }

    /// Changes rooms or fleet state. Proposing again under the same id gives the first decision.
    pub async fn propose(
        &self,
        caller: &Caller,
        id: MessageId,
        mut operation: Operation,
    ) -> Result<Decision> {
        match &mut operation {
            Operation::Post(_) | Operation::Rename { .. } => {
                return Err(Code::InvalidRequest
                    .because("a post is sent as a message, and a name is claimed"));
            }
            Operation::Invite { member, .. } | Operation::Remove { member, .. } => {
                *member = self.member(member).await?
            }
            _ => {}
        }
        // Whoever a project has stopped admitting can still let go.
        let is_letting_go = matches!(
            operation,
            Operation::Leave { .. } | Operation::Release { .. } | Operation::ReleaseAll
        );
        let project = match operation.room_mut() {
            Some(room) => {
                *room = caller.room(&room_name(room)?);
                project_of_room(room)
            }
            None => Some(caller.project.as_str()),
        };
        project
            .filter(|_| !is_letting_go)
            .map_or(Ok(()), |project| self.admit(caller, project))?;
        let proposal = Proposal {
            id,
            by: self.address(&caller.name),
            project: caller.project.clone(),
            operation,
        };
        self.put_to_home(proposal).await
    }

    /// An agent's whole address, under the name that it has now.
    pub(crate) async fn member(&self, address: &str) -> Result<String> {
        let address: Address = address.parse()?;
        let found = self
            .write(move |ledger, _| {
                ledger.route_anywhere(&Caller::operator(), &address, Sending::Live)
            })
            .await?;
        match found {
            Address::Agent { .. } => Ok(found.to_string()),
            _ => {
                Err(Code::InvalidAddress
                    .because(format!("{found} is not an agent; write name@host")))
            }
        }
    }

    pub async fn rooms(&self) -> Result<Vec<Room>> {
        self.read(Ledger::rooms).await
    }

    /// The posts that follow `after`, or else the newest.
    pub async fn read_room(
        &self,
        caller: &Caller,
        room: &str,
        after: Option<i64>,
        limit: u32,
    ) -> Result<RoomPage> {
        let (caller, room) = (caller.clone(), room_name(room)?);
        self.admit_to_room(&caller, &room)?;
        self.write(move |ledger, now| ledger.read_room(&caller, &room, after, limit, now))
            .await
    }

    /// Takes the oldest messages that match, and that the caller has not pulled before.
    pub async fn pull(
        &self,
        caller: &Caller,
        request: &MessageId,
        filter: &Filter,
        limit: u32,
    ) -> Result<Vec<Envelope>> {
        filter
            .room
            .iter()
            .try_for_each(|room| self.admit_to_room(caller, room))?;
        let (caller, request, filter) = (caller.clone(), request.clone(), filter.clone());
        self.write(move |ledger, now| ledger.pull(&caller, &request, &filter, limit, now))
            .await
    }

    /// Takes the first match, waiting for one if need be.
    pub async fn pull_within(
        &self,
        caller: &Caller,
        request: &MessageId,
        filter: &Filter,
        patience: Duration,
    ) -> Result<Option<Envelope>> {
        let (deadline, mailboxes) = (
            tokio::time::Instant::now() + patience,
            caller.mailboxes(self.host()),
        );
        loop {
            let mut events = self.events();
            if let Some(envelope) = self.pull(caller, request, filter, 1).await?.pop() {
                return Ok(Some(envelope));
            }
            let candidate = async {
                loop {
                    match events.recv().await {
                        Ok(Event::Message { to, kind, .. })
                            if filter.kind.is_none_or(|wanted| wanted == kind)
                                && (matches!(to, Address::Room(_))
                                    || mailboxes.contains(&to.to_string())) =>
                        {
                            break;
                        }
                        Ok(_) => {}
                        Err(RecvError::Lagged(_) | RecvError::Closed) => break,
                    }
                }
            };
            if tokio::time::timeout_at(deadline, candidate).await.is_err() {
                return Ok(None);
            }
        }
    }

    pub async fn claims(&self) -> Result<Vec<Claim>> {
        self.read(Ledger::claims).await
    }

    /// A project's newest entries, oldest first.
    pub async fn fleet_state(&self, project: &str, limit: u32) -> Result<Vec<FleetEntry>> {
        let project = project.to_owned();
        self.read(move |ledger| ledger.fleet_state(&project, limit))
            .await
    }

    /// The newest matches, newest first. Dead letters are those in the state `Dead`.
    pub async fn records(&self, mut query: Query) -> Result<Vec<Record>> {
        if let Some(to) = query.to.take() {
            query.to = Some(self.resolve(to).await?);
        }
        self.read(move |ledger| ledger.records(&query)).await
    }

    pub async fn record(&self, id: MessageId) -> Result<Record> {
        self.write(move |ledger, _| ledger.record(&id)).await
    }

    /// Takes back a message that no longer applies, from those who have not been given it.
    pub async fn withdraw(&self, id: MessageId) -> Result<()> {
        self.write(move |ledger, now| ledger.withdraw(&id, now))
            .await
    }

    /// Tries a dead letter again. Returns for how many recipients.
    pub async fn requeue(&self, id: MessageId) -> Result<usize> {
        self.write(move |ledger, now| ledger.requeue(&id, now))
            .await
    }

    pub async fn read_message(&self, caller: &Caller, id: MessageId) -> Result<String> {
        let (caller, files) = (caller.clone(), self.files().clone());
        self.write(move |ledger, now| ledger.read(&caller, &id, &files, now))
            .await
    }

    /// Records the reply. `Event::ReplyRecorded` then tells the connector to post it.
    pub async fn chat_reply(
        &self,
        caller: &Caller,
        id: MessageId,
        conversation: &str,
        message: &str,
        mode: Option<ReplyMode>,
    ) -> Result<Settlement> {
        let (caller, conversation, message) =
            (caller.clone(), conversation.to_owned(), message.to_owned());
        self.write(move |ledger, now| {
            ledger.chat_reply(&caller, &id, &conversation, message, mode, now)
        })
        .await
    }

    pub async fn mark_handled(&self, caller: &Caller, id: MessageId) -> Result<Settlement> {
        let caller = caller.clone();
        self.write(move |ledger, now| ledger.mark_handled(&caller, &id, now))
            .await
    }
}

pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let done = tokio::task::spawn_blocking(work).await;
    done.map_err(|error| Code::Unavailable.because(format!("the request was cut short: {error}")))?
}
