mod client;
mod discovery;
#[cfg(target_os = "linux")]
mod gate;
mod recovery;
mod request;
mod unix_socket;
