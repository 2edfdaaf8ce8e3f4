//! Several real daemons, each in a sandbox of its own.

mod actors;
mod chains;
mod crossing;
mod diamond;
mod hosts;
mod links;
mod membership;
mod mesh;
mod messages;
mod moving;
mod routing;
mod tailnet;
mod upstream;
