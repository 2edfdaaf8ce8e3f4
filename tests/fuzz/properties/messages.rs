//! What agents and other hosts send, and what waits in the spool.

use jiff::Timestamp;
use mesh::keys::{HostKey, MeshId};
use mesh::render::defuse;
use mesh::seal::{Parcel, Standing};
use mesh::{Address, BODY_LIMIT, Frame, Request, Spooled, ToolCall};

/// The ledger keeps an address as text, so one that is taken must read back as itself.
pub(super) fn addresses(input: &[u8]) {
    if let Ok(address) = String::from_utf8_lossy(input).parse::<Address>() {
        check_address(&address);
    }
}

fn check_address(address: &Address) {
    let text = address.to_string();
    assert!(!text.contains(char::is_control), "{text:?}");
    assert_eq!(text.parse::<Address>().as_ref(), Ok(address));
}

/// No sender's words can open or close an envelope, or act on a terminal.
pub(super) fn envelopes(input: &[u8]) {
    let defused = defuse(&String::from_utf8_lossy(input));
    assert_eq!(defuse(&defused), defused);
    let is_text = |c: char| !c.is_control() || matches!(c, '\n' | '\t');
    assert!(defused.chars().all(is_text));
    let lower = defused.to_ascii_lowercase();
    for tag in [
        "<transit ",
        "<transit>",
        "</transit>",
        "<reply>",
        "</reply>",
    ] {
        assert!(!lower.contains(tag), "{defused:?}");
    }
}

/// A frame that is relayed or stored reads back as itself, and bytes alone never make a parcel.
pub(super) fn frames(input: &[u8]) {
    if let Some(frame) = Frame::decode(input) {
        assert_eq!(Frame::decode(&frame.encode()), Some(frame));
    } else if input.starts_with(b"\0SP") {
        let (key, mesh) = (HostKey::from_seed([1; 32]), MeshId([1; 16]));
        let opened = Parcel::open(input, &key, mesh, |_| Standing::Member, Timestamp::MIN);
        assert!(opened.is_err());
    }
}

/// A line on `agent.sock` means the same when a client writes it again.
pub(super) fn requests(input: &[u8]) {
    let Ok(request) = serde_json::from_slice::<Request>(input) else {
        return;
    };
    let line = serde_json::to_string(&request).unwrap();
    let again: Request = serde_json::from_str(&line).unwrap();
    assert_eq!(serde_json::to_string(&again).unwrap(), line);
    if let Request::Call(call) = request {
        check_call(&call);
    }
}

/// A spooled send is the same send after a trip to the disk.
pub(super) fn spool(input: &[u8]) {
    if let Ok(spooled) = Spooled::parse(input) {
        let again = Spooled::parse(&spooled.to_bytes().unwrap()).unwrap();
        assert_eq!(again.call, spooled.call);
        check_call(&spooled.call);
    }
}

/// Its id names files, and its message is within the limit.
fn check_call(call: &ToolCall) {
    let id = call.id.as_str();
    assert!(
        !id.contains(['/', '\0']) && !matches!(id, "" | "." | ".."),
        "{id:?}"
    );
    if let Ok(draft) = call.draft() {
        assert!(draft.content.body.len() <= BODY_LIMIT && !draft.content.body.trim().is_empty());
        check_address(&draft.to);
    }
}
