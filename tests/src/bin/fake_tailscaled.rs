//! The process that a fake tailscaled is to the kernel. The test that starts it does the thinking.
//!
//! A daemon knows tailscaled's connections by the process that holds them, so that cannot be the
//! test's, which makes local requests too. This one listens on the LocalAPI's socket, and dials loopback.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::runtime::Builder;

fn main() -> io::Result<()> {
    let paths = Vec::from_iter(std::env::args_os().skip(1).map(PathBuf::from));
    let [local_api, answers, dials] = <[PathBuf; 3]>::try_from(paths)
        .map_err(|_| io::Error::other("usage: fake-tailscaled LOCAL_API ANSWERS DIALS"))?;
    let mut runtime = Builder::new_multi_thread();
    let runtime = runtime.worker_threads(1).enable_io().build()?;

    let (local_api, dials) = (UnixListener::bind(local_api)?, UnixListener::bind(dials)?);
    let handle = runtime.handle().clone();
    std::thread::spawn(move || {
        let _runtime = handle.enter();
        for near in local_api.incoming().flatten() {
            let far = UnixStream::connect(&answers).and_then(adopt);
            far.and_then(|far| join(near, far)).ok();
        }
    });
    let handle = runtime.handle().clone();
    std::thread::spawn(move || {
        let _runtime = handle.enter();
        for near in dials.incoming().flatten() {
            dial(near).ok();
        }
    });
    io::stdout().write_all(b"\n")?;
    // It lasts as long as the test holds its input open.
    io::copy(&mut io::stdin(), &mut io::sink()).map(drop)
}

/// Reads a port, connects to it, and answers with the port that the connection is from.
fn dial(mut near: UnixStream) -> io::Result<()> {
    let mut port = [0; 2];
    near.read_exact(&mut port)?;
    let far = TcpStream::connect((Ipv4Addr::LOCALHOST, u16::from_be_bytes(port)))?;
    near.write_all(&far.local_addr()?.port().to_be_bytes())?;
    far.set_nodelay(true)?;
    far.set_nonblocking(true)?;
    join(near, tokio::net::TcpStream::from_std(far)?)
}

fn adopt(stream: UnixStream) -> io::Result<tokio::net::UnixStream> {
    stream.set_nonblocking(true)?;
    stream.try_into()
}

fn join(
    near: UnixStream,
    mut far: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
) -> io::Result<()> {
    let mut near = adopt(near)?;
    tokio::spawn(async move { tokio::io::copy_bidirectional(&mut near, &mut far).await });
    Ok(())
}
