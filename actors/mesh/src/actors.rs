//! Tokens for actors, and what the bearer of one may ask.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::envelope::random_hex;
use crate::requests::blocking;
use crate::{
    Actor, ActorMail, Address, Caller, Code, Content, Draft, EncodedFile, Envelope, Ledger, Mesh,
    MessageId, Receipt, Result,
};

/// The only copy of a token.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ActorToken {
    pub token: String,
    #[serde(flatten)]
    pub actor: Actor,
}

/// A message from an actor.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ActorDraft {
    /// By default, the sender of the message that it answers.
    to: Option<Address>,
    reply_to: Option<MessageId>,
    #[serde(default)]
    text: String,
    /// Sending again under the same key sends nothing.
    key: Option<String>,
    #[serde(default)]
    attachments: Vec<EncodedFile>,
}

impl Mesh {
    /// Any earlier token of that actor stops working.
    pub async fn mint_actor_token(
        &self,
        name: String,
        roles: Vec<String>,
        may_send: bool,
    ) -> Result<ActorToken> {
        let token = format!("actor_{}", random_hex());
        self.write(move |ledger, now| {
            let actor = ledger.admit_actor(&name, &roles, may_send, &token, now)?;
            Ok(ActorToken { token, actor })
        })
        .await
    }

    pub async fn revoke_actor(&self, name: String) -> Result<()> {
        self.write(move |ledger, _| ledger.revoke_actor(&name))
            .await
    }

    pub async fn actors(&self) -> Result<Vec<Actor>> {
        self.read(Ledger::actors).await
    }

    pub async fn actor_mail(&self, token: String) -> Result<ActorMail> {
        let handing_over = self.check_unpaused();
        self.as_bearer(token, move |ledger, actor, _| {
            handing_over.and_then(|()| ledger.actor_mail(actor))
        })
        .await
    }

    /// Returns after the commit, and only to the first who asks.
    pub async fn claim_message(&self, token: String, id: String) -> Result<Envelope> {
        let handing_over = self.check_unpaused();
        self.as_bearer(token, move |ledger, actor, now| {
            handing_over?;
            ledger.claim_message(actor, &id.parse::<MessageId>()?, now)
        })
        .await
    }

    /// Says whether that had been done before.
    pub async fn acknowledge_claim(&self, token: String, id: String) -> Result<bool> {
        self.as_bearer(token, move |ledger, actor, now| {
            ledger.acknowledge_claim(actor, &id.parse::<MessageId>()?, now)
        })
        .await
    }

    pub async fn bearer(&self, token: String) -> Result<Actor> {
        self.as_bearer(token, |_, actor, _| Ok(actor.clone())).await
    }

    /// Opens an attachment by its digest, and gives its length.
    pub async fn actor_attachment(
        &self,
        token: String,
        id: String,
        sha256: String,
    ) -> Result<(std::fs::File, u64)> {
        let handing_over = self.check_unpaused();
        let message = self.as_bearer(token, move |ledger, actor, _| {
            handing_over.and_then(|()| ledger.actors_message(actor, &id.parse()?))
        });
        let Envelope { id, content, .. } = message.await?;
        let file = content.attachments.iter().find(|it| it.sha256 == sha256);
        let file = file.ok_or_else(|| {
            Code::NotFound.because(format!("{id} has no attachment with that sha256"))
        })?;
        let path = self.files().path(&id, file);
        let open = move || {
            let file = std::fs::File::open(path)?;
            let length = file.metadata()?.len();
            Ok((file, length))
        };
        blocking(open).await
    }

    pub async fn send_as_actor(&self, token: String, draft: ActorDraft) -> Result<Receipt> {
        let answered = draft.reply_to.clone();
        let asking = self.as_bearer(token, move |ledger, actor, _| {
            let claimed = answered.map_or(Ok(None), |id| ledger.claimed_by(actor, &id))?;
            Ok((actor.clone(), claimed.and_then(|it| it.from.parse().ok())))
        });
        let (actor, asker): (Actor, Option<Address>) = asking.await?;
        let to = match (draft.to, asker) {
            (Some(to), asker) if actor.may_send || Some(&to) == asker.as_ref() => to,
            (None, Some(asker)) => asker,
            (Some(_), _) => {
                return Err(Code::NotOwner.because(
                    "this token only answers what it has claimed, with reply_to; `shuttle mesh actor token --send` makes one that writes to anyone",
                ));
            }
            (None, None) => {
                return Err(Code::InvalidRequest
                    .because("give `to`, or as `reply_to` a message that this actor has claimed"));
            }
        };
        let keyed = |key| MessageId::from_key(&format!("actor {} {key}", actor.address));
        let (id, files) = (
            draft.key.map_or_else(MessageId::generate, keyed),
            draft.attachments,
        );
        let content = Content {
            reply_to: draft.reply_to,
            ..Content::text(draft.text)
        };
        let uploads = blocking(|| files.into_iter().map(EncodedFile::decode).collect()).await?;
        self.send_files(
            &Caller::named(&actor.name),
            Draft { id, to, content },
            uploads,
        )
        .await
    }

    fn check_unpaused(&self) -> Result<()> {
        match self.is_paused() {
            true => Err(Code::Unavailable.because("delivery is paused; try again later")),
            false => Ok(()),
        }
    }

    /// The token is checked in the same transaction as the work, so a revocation holds at once.
    async fn as_bearer<T: Send + 'static>(
        &self,
        token: String,
        work: impl FnOnce(&mut Ledger, &Actor, Timestamp) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let refusal = Code::NotAdmitted.because(
            "the token is missing, wrong, expired or revoked; `shuttle mesh actor token` makes one",
        );
        // A stranger must not cause a ledger to be made.
        if !self.has_ledger() {
            return Err(refusal);
        }
        self.write(move |ledger, now| {
            let actor = ledger.bearer(&token, now)?.ok_or(refusal)?;
            work(ledger, &actor, now)
        })
        .await
    }
}
