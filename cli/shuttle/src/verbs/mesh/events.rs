use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context as _, Result};
use jiff::Timestamp;
use mesh::{Agent, Request};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::context::Context;
use crate::{mesh_events, output};

const POST_TIMEOUT: Duration = Duration::from_secs(10);

/// Print each event among agents as a line of JSON, until stopped
///
/// An event says who sent what to whom, and never holds a message's text.
#[derive(clap::Args)]
pub(super) struct Args {
    /// In the ObsEvent format of pi-agent-observability, with a lane for each agent
    #[arg(long)]
    obs: bool,
    /// Post them to its server, such as http://127.0.0.1:43190, with the token in OBS_AUTH_TOKEN
    #[arg(long, value_name = "URL", requires = "obs")]
    to: Option<reqwest::Url>,
}

pub(super) fn run(args: Args, context: &Context) -> Result<()> {
    let mut lanes = Lanes::new(config::host_id(&context.env)?);
    let server = args.to.map(|url| Server::new(url, context)).transpose()?;
    mesh_events::follow(context, |news| {
        if news.missed > 0 {
            output::warn(format_args!(
                "{} events came too fast, and are left out",
                news.missed
            ));
        }
        let mut events = news.events;
        if events.is_empty() && news.missed == 0 {
            let agents: Vec<Agent> = context.ask_mesh(&Request::Agents)?;
            events.extend(
                agents
                    .iter()
                    .map(|agent| json!({"event": "agent_joined", "agent": agent})),
            );
            output::note("Following the mesh. Press Ctrl-C to stop.");
        }
        if args.obs {
            events = events
                .into_iter()
                .map(|event| lanes.translate(event))
                .collect();
        }
        match &server {
            Some(server) if !events.is_empty() => server.post(&events),
            _ => events.iter().try_for_each(output::json_line),
        }
    })
}

/// The viewer draws a lane for each `session_id`, and wants its `seq` to count from 0. An agent's
/// own id may have a lane already, from the viewer's extension, so each export makes new ones.
struct Lanes {
    host: String,
    by_address: HashMap<String, Lane>,
}

struct Lane {
    id: Uuid,
    next_seq: u64,
    /// As the roster last had it.
    agent: Value,
}

impl Lanes {
    fn new(host: String) -> Self {
        Self {
            host,
            by_address: HashMap::new(),
        }
    }

    fn translate(&mut self, event: Value) -> Value {
        let subjects = [
            "/agent/address",
            "/address",
            "/from",
            "/recipient",
            "/decision/proposal/by",
        ];
        let subject = subjects
            .iter()
            .find_map(|path| event.pointer(path)?.as_str());
        let address =
            subject.map_or_else(|| format!("{}@{}", mesh::SYSTEM, self.host), str::to_owned);
        let lane = self
            .by_address
            .entry(address.clone())
            .or_insert_with(|| Lane {
                id: Uuid::new_v4(),
                next_seq: 0,
                agent: Value::Null,
            });
        if let Some(agent) = event.get("agent") {
            lane.agent = agent.clone();
        }
        let (kind, payload) = match event["event"].as_str().unwrap_or_default() {
            "agent_joined" => ("session_start", json!({"reason": "startup"})),
            "agent_left" => ("session_shutdown", json!({"reason": "quit"})),
            name => (
                "custom",
                json!({"custom_type": format!("mesh_{name}"), "data": event}),
            ),
        };
        let mut translated = json!({
            "event_id": Uuid::new_v4().to_string(),
            "ts": format!("{:.3}", Timestamp::now()),
            "type": kind,
            "session_id": lane.id.to_string(),
            "cwd": lane.agent["cwd"].as_str().unwrap_or_default(),
            "agent_name": address,
            "pool": lane.agent["project"].as_str().unwrap_or("default"),
            "tags": ["mesh", self.host],
            "payload": payload,
            "seq": lane.next_seq,
        });
        if let Some(model) = lane.agent["status"]["model"].as_str() {
            translated["model"] = model.into();
        }
        lane.next_seq += 1;
        translated
    }
}

struct Server {
    runtime: tokio::runtime::Runtime,
    client: reqwest::Client,
    url: String,
    token: Option<String>,
}

impl Server {
    fn new(url: reqwest::Url, context: &Context) -> Result<Self> {
        Ok(Self {
            runtime: crate::small_runtime()?,
            client: mesh::carriers::http_client()
                .timeout(POST_TIMEOUT)
                .build()?,
            url: format!("{}/events", url.as_str().trim_end_matches('/')),
            token: context.env.get("OBS_AUTH_TOKEN").map(str::to_owned),
        })
    }

    fn post(&self, events: &[Value]) -> Result<()> {
        let mut request = self.client.post(&self.url).json(events);
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        let posted = self
            .runtime
            .block_on(async { request.send().await?.error_for_status() });
        posted
            .map(drop)
            .context("cannot post the events; check that the server runs, and OBS_AUTH_TOKEN")
    }
}
