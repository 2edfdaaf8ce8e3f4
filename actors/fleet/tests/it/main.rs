#[cfg(target_os = "linux")]
mod gate;
mod request;
mod unix_socket;
