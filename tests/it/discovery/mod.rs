//! Real daemons on a fake tailnet: finding each other, dialling, and keeping strangers out.

mod finding;
