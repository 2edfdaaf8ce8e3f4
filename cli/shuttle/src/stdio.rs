//! Standard input and output, for a server that a harness has started.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::unix::pipe;

type Input = Box<dyn AsyncRead + Send + Unpin>;
type Output = Box<dyn AsyncWrite + Send + Unpin>;

/// The pipes that were made non-blocking. Whoever else has them finds them as they were, once this is dropped.
#[derive(Default)]
pub(crate) struct Pipes(Vec<(File, OFlag)>);

impl Pipes {
    /// tokio's own handles pass each read, write and flush to another thread, which costs more than a message does.
    /// They serve only where the others cannot: a file is not polled, and a terminal's flags are also its shell's.
    pub(crate) fn open(&mut self) -> io::Result<(Input, Output)> {
        let input: Input = match self.unblock(io::stdin())? {
            Some(file) => Box::new(pipe::Receiver::from_file_unchecked(file)?),
            None => Box::new(tokio::io::stdin()),
        };
        let output: Output = match self.unblock(io::stdout())? {
            Some(file) => Box::new(pipe::Sender::from_file_unchecked(file)?),
            None => Box::new(tokio::io::stdout()),
        };
        Ok((input, output))
    }

    /// Node's pipes are sockets.
    fn unblock(&mut self, stream: impl AsFd) -> io::Result<Option<File>> {
        let file = File::from(stream.as_fd().try_clone_to_owned()?);
        let kind = file.metadata()?.file_type();
        if !kind.is_fifo() && !kind.is_socket() {
            return Ok(None);
        }
        let flags = OFlag::from_bits_retain(fcntl(&file, FcntlArg::F_GETFL)?);
        self.0.push((file.try_clone()?, flags));
        fcntl(&file, FcntlArg::F_SETFL(flags | OFlag::O_NONBLOCK))?;
        Ok(Some(file))
    }
}

impl Drop for Pipes {
    fn drop(&mut self) {
        // Input and output may be one socket.
        for (file, flags) in self.0.iter().rev() {
            fcntl(file, FcntlArg::F_SETFL(*flags)).ok();
        }
    }
}
