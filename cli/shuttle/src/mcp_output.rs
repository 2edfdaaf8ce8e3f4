//! The standard output of `shuttle mcp`. rmcp refuses a long line by itself, and does not say why.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::AsyncWrite;

/// How the refusal's line ends. No tool's answer can end so, as its quotes are escaped.
const BARE: &[u8] = b"\"message\":\"Invalid request\"}}\n";
const EXPLAINED: &[u8] =
    b"\"message\":\"Invalid request: a line holds one JSON-RPC message, of 16 MiB at most\"}}\n";

pub(crate) struct Explaining<W> {
    output: W,
    /// How much of the explanation has gone.
    written: usize,
}

impl<W> Explaining<W> {
    pub(crate) fn new(output: W) -> Self {
        Self { output, written: 0 }
    }
}

impl<W: AsyncWrite + Unpin> AsyncWrite for Explaining<W> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let Self { output, written } = self.get_mut();
        if !bytes.starts_with(BARE) {
            return Pin::new(output).poll_write(cx, bytes.strip_suffix(BARE).unwrap_or(bytes));
        }
        while *written < EXPLAINED.len() {
            *written += ready!(Pin::new(&mut *output).poll_write(cx, &EXPLAINED[*written..]))?;
        }
        *written = 0;
        Poll::Ready(Ok(BARE.len()))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.output).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.output).poll_shutdown(cx)
    }
}
