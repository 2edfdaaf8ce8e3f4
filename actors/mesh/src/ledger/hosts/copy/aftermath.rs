//! What becomes of what this host's agents had, when its copy is replaced.

use jiff::Timestamp;

use crate::address::project_of_room;
use crate::ledger::hosts::council::described;
use crate::{Claim, Clash, Decision, Ledger, MessageId, Operation, Proposal, Result, Room};

/// A joiner banks its findings again.
pub(super) fn findings(own: Vec<Decision>) -> Vec<Proposal> {
    let own = own.into_iter().map(|decision| decision.proposal);
    own.filter(|it| matches!(it.operation, Operation::Finding { .. }))
        .collect()
}

impl Ledger {
    /// Puts a joiner's rooms and claims to the home, and returns the claims that it has lost by joining.
    pub(super) fn carry_over(
        &mut self,
        rooms: Vec<Room>,
        claims: Vec<Claim>,
        now: Timestamp,
    ) -> Result<Vec<Clash>> {
        let proposal = |by: &str, project: &str, operation: Operation| Proposal {
            id: MessageId::from_key(&format!("carry {by} {project} {operation:?} {now}")),
            by: by.to_owned(),
            project: project.to_owned(),
            operation,
        };
        let (mut again, mut clashes) = (Vec::new(), Vec::new());
        for Room {
            name,
            policy,
            members,
            ..
        } in rooms
        {
            let (project, room) = (project_of_room(&name), || name.clone());
            let Some((first, others)) = members.split_first() else {
                continue;
            };
            let create = Operation::Create {
                room: room(),
                policy,
            };
            let invite = |member: &String| Operation::Invite {
                room: room(),
                member: member.clone(),
            };
            let operations = (project.is_none().then_some(create).into_iter())
                .chain([Operation::Join { room: room() }])
                .chain(others.iter().map(invite));
            again.extend(operations.map(|it| proposal(first, project.unwrap_or_default(), it)));
        }
        for claim in claims {
            let (target, scope) = (claim.target.clone(), claim.scope);
            let carried = proposal(
                &claim.holder,
                &claim.project,
                Operation::Claim { target, scope },
            );
            if let Some(theirs) = self.claim_on(&claim.project, &claim.target)? {
                let text = format!(
                    "Your {} is void: this host has joined a mesh in which {} holds it",
                    described(&carried),
                    theirs.holder
                );
                self.notify(&claim.holder, carried.id.as_str(), text, now)?;
                clashes.push(Clash {
                    project: claim.project,
                    target: claim.target,
                    loser: claim.holder,
                    holder: theirs.holder,
                });
            } else {
                again.push(carried);
            }
        }
        self.put_first(&again, now).map(|()| clashes)
    }

    /// Tells this host's agents which of their decisions the new home does not have. Returns those
    /// that can safely be made again.
    pub(super) fn void(&mut self, own: Vec<Decision>, now: Timestamp) -> Result<Vec<Proposal>> {
        let (last, mut again) = (self.position()?, Vec::new());
        for Decision {
            position, proposal, ..
        } in own
        {
            // Retention leaves a post's position empty.
            let sql = "SELECT 1 FROM log WHERE position = ?";
            let is_replaced = position > last || self.value::<bool>(sql, [position])?.is_some();
            if !is_replaced || self.verdict(&proposal.id)?.is_some() {
                continue;
            }
            match proposal.operation {
                Operation::Post(_) if self.contains(&proposal.id)? => {
                    let post = Box::new(self.require(&proposal.id)?.1);
                    let operation = Operation::Post(post);
                    again.push(Proposal {
                        operation,
                        ..proposal
                    });
                }
                Operation::Release { .. } | Operation::ReleaseAll | Operation::Rename { .. } => {
                    again.push(proposal)
                }
                Operation::Post(_) => {}
                _ => {
                    let text = format!(
                        "Your {} is void: the mesh's home was moved by force, and the new one had not heard of it. Ask again if you still need it",
                        described(&proposal)
                    );
                    self.notify(&proposal.by, &format!("void {}", proposal.id), text, now)?;
                }
            }
        }
        Ok(again)
    }
}
