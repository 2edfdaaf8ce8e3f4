//! NATS JetStream: a work queue for each mesh, with a subject and a consumer for each mailbox.

pub mod hub;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use async_nats::jetstream::consumer::{AckPolicy, PullConsumer, pull};
use async_nats::jetstream::{self, AckKind, Context, stream};
use async_nats::rustls::pki_types::CertificateDer;
use async_nats::rustls::pki_types::pem::PemObject;
use async_nats::{Client, ConnectOptions, Event};
use config::mesh::NatsSettings;
use futures_util::{StreamExt, TryStreamExt};
use tokio::sync::{Notify, mpsc};

use super::configured::{Host, choose_cryptography};
use super::{Carrier, KEEP, OFFER_AGAIN, Outgoing, Port, QUEUE, Trouble};
use crate::keys::{Token, random};
use crate::ladder::Rung;
use crate::seal::MAX_SEALED;

const REQUEST_DEADLINE: Duration = Duration::from_secs(5);
/// Two missed in a row reveal a dead node or a dead line.
const HEARTBEAT: Duration = Duration::from_secs(5);
/// A server sets a stream's whole limit aside when it makes it, so a small one gets the second.
const STREAM_BYTES: [i64; 2] = [1 << 30, 64 << 20];

pub(super) struct Nats {
    pub(super) host: Host,
    pub(super) settings: NatsSettings,
}

impl Carrier for Nats {
    const RUNG: Rung = Rung::Nats;

    /// Any failure ends the run. The next starts afresh on any node, and remakes what the hub lost.
    async fn run(
        &self,
        port: Port,
        outgoing: mpsc::Receiver<Outgoing>,
    ) -> Result<Infallible, Trouble> {
        let (client, lost) = self.connect().await?;
        // Or it would pass for healthy, and fail again at each large parcel.
        if client.max_payload() < MAX_SEALED {
            return Err(Trouble(format!(
                "the hub's max_payload is {} bytes, and a parcel may have {MAX_SEALED}; set it to 1MB",
                client.max_payload()
            )));
        }
        let mut hub = jetstream::new(client);
        hub.set_timeout(REQUEST_DEADLINE);
        let work = async {
            let mailbox = self.open_mailbox(&hub).await?;
            port.report(Ok(()));
            tokio::select! {
                ended = self.send(&hub, outgoing) => ended,
                ended = receive(&mailbox, &port) => ended,
            }
        };
        tokio::select! {
            ended = work => ended?,
            () = lost.notified() => {}
        }
        Err(Trouble("lost the connection to the hub".into()))
    }
}

impl Nats {
    fn subject(&self, mailbox: Token) -> String {
        format!("shuttle.{}.{mailbox}", self.host.mesh)
    }

    /// Connects to any listed server, and never to one that a server names.
    async fn connect(&self) -> Result<(Client, Arc<Notify>), Trouble> {
        choose_cryptography();
        let mut options = ConnectOptions::new()
            .ignore_discovered_servers()
            .connection_timeout(REQUEST_DEADLINE)
            .max_reconnects(1);
        if let Some(file) = &self.settings.login_file {
            let seed = self.host.secret("login_file", file).await?;
            if nkeys::KeyPair::from_seed(&seed).is_err() {
                let problem = "the \"login_file\" holds no nkey seed; `shuttle mesh hub` makes one";
                return Err(Trouble(problem.into()));
            }
            options = options.nkey(seed);
        }
        if let Some(file) = &self.settings.ca_file {
            // The client would not say which file is missing, and would blame the hub for one that is empty.
            let path = file.resolve(&self.host.env);
            let pem = tokio::fs::read(&path).await;
            let pem = pem.map_err(Trouble::from(
                "cannot read the \"ca_file\" that mesh.json names",
            ))?;
            if CertificateDer::from_pem_slice(&pem).is_err() {
                let problem = "the \"ca_file\" holds no PEM certificate, or begins with a byte-order mark; copy the hub's ca.pem as it is";
                return Err(Trouble(problem.into()));
            }
            options = options.add_root_certificates(path);
        }
        let mut urls = self.settings.servers.urls().to_vec();
        let first = usize::from(random::<1>()[0]) % urls.len();
        urls.rotate_left(first);
        let mut failures = Vec::new();
        for url in urls {
            let lost = Arc::new(Notify::new());
            let signal = lost.clone();
            let options = options.clone().event_callback(move |event| {
                if matches!(event, Event::Disconnected | Event::Closed) {
                    signal.notify_one();
                }
                async {}
            });
            match options.connect(url.as_str()).await {
                Ok(client) => return Ok((client, lost)),
                Err(error) => failures.push(Trouble::from(url.as_str())(error).0),
            }
        }
        failures.sort();
        Err(Trouble(format!(
            "cannot connect to {}",
            failures.join("; ")
        )))
    }

    async fn open_mailbox(&self, hub: &Context) -> Result<PullConsumer, Trouble> {
        let Host { mesh, mailbox, .. } = self.host;
        let is_cluster = self.settings.servers.urls().len() >= 3;
        let usual = if is_cluster { 3 } else { 1 };
        let config = |max_bytes| stream::Config {
            name: format!("shuttle-{mesh}"),
            subjects: vec![format!("shuttle.{mesh}.*")],
            retention: stream::RetentionPolicy::WorkQueue,
            max_age: KEEP,
            max_bytes,
            num_replicas: self.settings.replicas.map_or(usual, |it| it.get().into()),
            ..Default::default()
        };
        let [ample, modest] = STREAM_BYTES.map(config);
        let stream = match hub.get_or_create_stream(ample).await {
            // One node and a cluster have different codes for it.
            Err(error) if error.to_string().contains("insufficient") => {
                hub.get_or_create_stream(modest).await
            }
            stream => stream,
        };
        let stream = stream.map_err(Trouble::from("the hub cannot open this mesh's stream"))?;
        let consumer = pull::Config {
            durable_name: Some(mailbox.to_string()),
            filter_subject: self.subject(mailbox),
            ack_policy: AckPolicy::Explicit,
            ack_wait: Duration::from_secs(15),
            ..Default::default()
        };
        let name = mailbox.to_string();
        let consumer = stream.get_or_create_consumer(&name, consumer).await;
        consumer.map_err(Trouble::from("the hub cannot open this host's mailbox"))
    }

    async fn send(
        &self,
        hub: &Context,
        mut outgoing: mpsc::Receiver<Outgoing>,
    ) -> Result<(), Trouble> {
        let publish = |Outgoing { to, parcel, done }| async move {
            let stored = async { hub.publish(self.subject(to), parcel.into()).await?.await };
            let stored = stored.await.map(drop);
            let stored = stored.map_err(Trouble::from("the hub did not take a parcel"));
            done.send(stored.clone()).ok();
            stored
        };
        futures_util::stream::poll_fn(|context| outgoing.poll_recv(context))
            .map(Ok)
            .try_for_each_concurrent(QUEUE, publish)
            .await
    }
}

async fn receive(mailbox: &PullConsumer, port: &Port) -> Result<(), Trouble> {
    const DOING: &str = "cannot read from the hub";
    let messages = mailbox
        .stream()
        .max_messages_per_batch(QUEUE)
        .heartbeat(HEARTBEAT)
        .expires(Duration::from_secs(60))
        .messages();
    let settle = |message: jetstream::Message| async move {
        let answer = match port.offer(message.payload.to_vec()).await {
            Some(_) => AckKind::Ack,
            None => AckKind::Nak(Some(OFFER_AGAIN)),
        };
        let answered = message.ack_with(answer).await;
        answered.map_err(|error| Trouble(format!("{DOING}: {error}")))
    };
    let messages = messages.await.map_err(Trouble::from(DOING))?;
    messages
        .map_err(|error| Trouble::from(DOING)(error))
        .try_for_each_concurrent(QUEUE, settle)
        .await
}
