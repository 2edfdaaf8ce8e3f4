use mesh::DeliveryState;

use super::Rig;

#[test]
fn a_token_lasts_eight_hours_and_a_claimed_message_never_expires() {
    let mut rig = Rig::new("here");
    let admit = |rig: &mut Rig, token: &str| {
        rig.run(|ledger, now| ledger.admit_actor("builder", &[], false, token, now))
            .unwrap()
    };
    let actor = admit(&mut rig, "first");
    let [claimed, left] = ["one", "two"].map(|body| rig.send("ann", "builder", body).unwrap().id);
    rig.run(|ledger, now| ledger.claim_message(&actor, &claimed, now))
        .unwrap();
    rig.pass_minutes(8 * 60 - 1);
    assert_eq!(rig.ledger.bearer("first", rig.now), Ok(Some(actor)));
    rig.pass_minutes(1);
    assert_eq!(rig.ledger.bearer("first", rig.now), Ok(None));

    let actor = admit(&mut rig, "second");
    assert_eq!(rig.ledger.actor_mail(&actor).unwrap().messages[0].id, left);
    rig.pass_minutes(24 * 60);
    assert_eq!(rig.state(&claimed), Some(DeliveryState::Delivered));
    assert_eq!(rig.state(&left), Some(DeliveryState::Dead));
    let late = rig.run(|ledger, now| ledger.claim_message(&actor, &left, now));
    assert_eq!(late.unwrap_err().code, mesh::Code::ClaimLost);
}
