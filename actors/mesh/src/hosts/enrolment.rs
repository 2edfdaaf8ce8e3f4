//! Coming into a mesh: as a fleet peer, whom the API already trusts, or by an invite.
//!
//! An invite's code is the seed of a key. The joiner signs with it, so the code never crosses the network.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use config::PeerUrl;
use config::mesh::IngressListen;
use fleet::{Fleet, Limits};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use crate::envelope::random_hex;
use crate::keys::{Admission, Fingerprint, HostKey, MeshId, PublicKey, Signature, random};
use crate::seal::{seal_to, unseal};
use crate::{Amendment, Clash, Code, Error, Ledger, Member, Mesh, Result, SignedRoster};

const PURPOSE: &str = "application/1";
/// For the home to admit a host that has come to another member.
const ADMISSION_WAIT: Duration = Duration::from_secs(12);
const COPY_WAIT: Duration = Duration::from_secs(15);
const LIMITS: Limits = Limits {
    time: Duration::from_secs(20),
    reply_bytes: 1 << 20,
};

/// A host's request to be let in.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Application {
    member: Member,
    signature: Signature,
    /// The key that the code gives, and its signature.
    invite: Option<(PublicKey, Signature)>,
    /// The home that it expects. With another it would not join, so it is not let in.
    home: Option<Fingerprint>,
}

/// The signed roster, sealed to the new member.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Welcome {
    sealed: String,
}

/// What a joiner needs beside the address.
#[derive(Clone, Debug)]
pub struct Invitation {
    pub code: String,
    pub fingerprint: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Invite {
    /// To run on the host that is to join.
    pub command: String,
    pub url: String,
    pub code: String,
    /// Of the home's key.
    pub fingerprint: String,
    pub expires_at: i64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Joined {
    pub home: String,
    pub hosts: Vec<String>,
    /// Whether the home's rooms and claims have come. Until they do, no clash is known.
    pub is_current: bool,
    pub clashes: Vec<Clash>,
}

fn key_of(code: &str) -> HostKey {
    let text = format!("shuttle/invite/1 {}", code.trim().to_lowercase());
    HostKey::from_seed(Sha256::digest(text).into())
}

fn signed_bytes(member: &Member) -> Vec<u8> {
    postcard::to_allocvec(member).expect("a member is plain data")
}

fn invalid(text: impl Into<String>) -> Error {
    Code::InvalidRequest.because(text)
}

impl Mesh {
    fn candidate(&self, url: Option<String>) -> Result<Member> {
        let member = Member {
            name: self.host().to_owned(),
            key: self.host_key()?.public(),
            admission: Admission(random()),
            url,
        };
        member.check().map(|()| member)
    }

    /// Makes this host the home of a mesh, unless it is in one.
    async fn found(&self) -> Result<()> {
        let (own, key) = (self.candidate(None)?, self.host_key()?.clone());
        self.write(move |ledger, _| {
            ledger.use_key(key);
            ledger.found(MeshId::generate(), own)
        })
        .await
    }

    /// Makes a code that lets one host in through this one's ingress, which others reach at `url`.
    pub async fn invite(&self, url: Option<String>) -> Result<Invite> {
        let settings = self.control().settings().current();
        let listen = IngressListen::in_force(&settings.env, settings.mesh.ingress.as_ref());
        let known = self.membership().and_then(|it| it.own_url().cloned());
        let url = match (listen.map_err(invalid)?, url.or(known)) {
            (None, _) => Err(invalid(
                "an invited host comes in through the ingress, which is off; set \"ingress\" in mesh.json, as in \"tcp://0.0.0.0:4100\"",
            )),
            (_, Some(url)) => Ok(url),
            (Some(IngressListen::Tcp(socket)), None) if !socket.ip().is_unspecified() => {
                Ok(format!("http://{socket}"))
            }
            (Some(listen), None) => Err(invalid(format!(
                "the ingress listens on {listen}; say with --url how the other host reaches it"
            ))),
        }?;
        self.candidate(Some(url.clone()))?;
        self.found().await?;
        let code = random_hex();
        self.write(move |ledger, now| {
            let (it, expires_at) = (
                ledger.in_mesh()?,
                ledger.add_invite(&key_of(&code).public(), now)?,
            );
            if it.own_url() != Some(&url) {
                ledger.amend(Amendment::SetUrl(it.own.admission, url.clone()), now)?;
            }
            let fingerprint = it.roster.term.home.fingerprint().to_string();
            Ok(Invite {
                command: format!(
                    "shuttle mesh join {} --code {code} --fingerprint {fingerprint}",
                    harness::quote(&url)
                ),
                url,
                code,
                fingerprint,
                expires_at: expires_at.as_millisecond(),
            })
        })
        .await
    }

    /// Lets in a host that has reached the API, and so controls this one already.
    pub async fn admit_peer(&self, application: Application) -> Result<Welcome> {
        application.check()?;
        if application.member.name.eq_ignore_ascii_case(self.host()) {
            return Err(Code::NameTaken.because(format!(
                "both hosts are named {}; give one its own id",
                self.host()
            )));
        }
        self.found().await?;
        self.sponsor(application).await
    }

    /// Lets in a host that has an invite of this one's.
    pub async fn admit_invited(&self, application: Application) -> Result<Welcome> {
        if application.invite.is_none() || self.membership().is_none() {
            return Err(Code::NotAdmitted
                .because("joining takes an invite; run `shuttle mesh invite` on a member"));
        }
        application.check()?;
        self.sponsor(application).await
    }

    async fn sponsor(
        &self,
        Application {
            member,
            invite,
            home,
            ..
        }: Application,
    ) -> Result<Welcome> {
        let (key, admission) = (member.key, member.admission);
        self.write(move |ledger, now| {
            // The code is judged first, so that a stranger learns nothing. A refusal undoes its use.
            ledger.sponsor(member, invite.map(|it| it.0).as_ref(), now)?;
            let actual = ledger.in_mesh()?.roster.term.home.fingerprint();
            match home.is_none_or(|home| home == actual) {
                true => Ok(()),
                false => Err(Code::NotAdmitted.because(
                    "the mesh's home has another fingerprint; the code is unused, so check the command, or get a new invite",
                )),
            }
        })
        .await?;
        let admitted = move |it: &Ledger| Ok(it.membership().filter(|it| it.roster.has(admission)));
        let membership = self
            .settled(ADMISSION_WAIT, admitted)
            .await?
            .ok_or_else(|| {
                Code::Unavailable
                    .because("the mesh's home has not answered; try again when it is back")
            })?;
        let sealed = seal_to(
            &key,
            &serde_json::to_vec(&membership.signed).unwrap_or_default(),
        );
        let sealed = sealed.map_err(|error| invalid(error.to_string()))?;
        Ok(Welcome {
            sealed: BASE64_STANDARD.encode(sealed),
        })
    }

    /// Joins the mesh of a fleet peer, by its name, or with an invitation that of the ingress at a URL.
    /// `own_url` is where the other members can reach this host's ingress.
    pub async fn join(
        &self,
        fleet: &Fleet,
        target: &str,
        invitation: Option<Invitation>,
        own_url: Option<String>,
    ) -> Result<Joined> {
        let (url, path) = match (&invitation, fleet.member(target)) {
            (None, Some(peer)) => (peer.url, "/api/v1/mesh/enrol"),
            (None, None) => {
                return Err(Code::NoRoute.because(format!(
                    "{target} is not in this host's fleet; run `shuttle mesh invite` there, and here the command that it prints"
                )));
            }
            (Some(_), _) => {
                let url = target.parse::<PeerUrl>();
                (
                    url.map_err(|cause| invalid(format!("{target:?} is not an ingress: {cause}")))?,
                    "/mesh/enrol",
                )
            }
        };
        let home = invitation
            .as_ref()
            .map(|it| it.fingerprint.parse::<Fingerprint>());
        let home = (home.transpose())
            .map_err(|cause| invalid(format!("that is no fingerprint: {cause}")))?;
        self.read(Ledger::check_alone).await?;
        let (member, key) = (self.candidate(own_url)?, self.host_key()?.clone());
        let (bytes, invite) = (signed_bytes(&member), invitation.map(|it| key_of(&it.code)));
        let application = Application {
            member: member.clone(),
            signature: key.sign(PURPOSE, &bytes),
            invite: invite.map(|key| (key.public(), key.sign(PURPOSE, &bytes))),
            home,
        };
        let signed = apply(fleet, &url, path, &application).await?.open(&key);
        let signed =
            signed.ok_or_else(|| invalid(format!("{url} did not answer as a member does")))?;
        if home.is_some_and(|home| !signed.is_signed_by(home)) {
            return Err(Code::NotAdmitted.because(format!(
                "the mesh at {url} has a home with another fingerprint, so this host has not joined; get a new invite"
            )));
        }
        self.write(move |ledger, now| {
            ledger.use_key(key);
            ledger.join(member, signed, now)
        })
        .await?;
        let copied = |it: &Ledger| Ok(it.membership().filter(|it| it.copied.is_some()));
        self.settled(COPY_WAIT, copied).await?;
        let it = self.in_mesh()?;
        Ok(Joined {
            home: it.roster.home_name().to_owned(),
            hosts: (it.roster.members.iter().map(|it| it.name.clone())).collect(),
            is_current: it.copied.is_some(),
            clashes: it.clashes.clone(),
        })
    }
}

async fn apply(
    fleet: &Fleet,
    url: &PeerUrl,
    path: &str,
    application: &Application,
) -> Result<Welcome> {
    let body = serde_json::to_vec(application).unwrap_or_default();
    let request = http::Request::post(path).header("content-type", "application/json");
    let request = request
        .body(body.into())
        .map_err(|error| invalid(error.to_string()))?;
    let reply = fleet.dialer().request(url, request, LIMITS).await;
    let reply =
        reply.map_err(|error| Code::Unavailable.because(format!("cannot reach {url}: {error}")))?;
    let body: Value = serde_json::from_slice(reply.body()).unwrap_or_default();
    Welcome::deserialize(&body).map_err(|_| {
        let reason = body["reason"].as_str();
        let reason = reason.unwrap_or("it may be too old a daemon, or no shuttle at all");
        Code::NotAdmitted.because(format!("{url} did not let this host in: {reason}"))
    })
}

impl Application {
    fn check(&self) -> Result<()> {
        let (bytes, own) = (
            signed_bytes(&self.member),
            (self.member.key, self.signature),
        );
        let mut signers = self.invite.iter().chain([&own]);
        match signers.all(|(key, signature)| key.signed(PURPOSE, &bytes, signature)) {
            true => self.member.check(),
            false => {
                Err(Code::NotAdmitted
                    .because("the request is not signed by the host that it names"))
            }
        }
    }
}

impl Welcome {
    fn open(&self, key: &HostKey) -> Option<SignedRoster> {
        let sealed = BASE64_STANDARD.decode(&self.sealed).ok()?;
        serde_json::from_slice(&unseal(&sealed, key).ok()?).ok()
    }
}
