//! One HTTP connection, of the API or the ingress: how long it may dawdle, and how it is turned away.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::Router;
use axum::http::StatusCode;
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use serde_json::json;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::sync::Semaphore;
use tokio::time::{Sleep, sleep, timeout};

use crate::socket::Stream;

/// How long a client has to take its last answer.
const LINGER: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub(crate) struct Terms {
    /// For a request's head, for its body, between two requests, and for taking any of an answer.
    pub(crate) patience: Duration,
    pub(crate) head_bytes: usize,
}

/// Serves until the connection ends or becomes a WebSocket. `place` lasts as long as the socket does.
pub(crate) async fn serve(
    stream: Stream,
    place: impl Send + Unpin + 'static,
    terms: Terms,
    router: Router,
    stamp: impl Fn(&mut Request<Incoming>) + Send + Unpin + 'static,
) {
    let router = TowerToHyperService::new(router);
    let is_asked = Arc::new(AtomicBool::new(false));
    let note_asked = is_asked.clone();
    let service = service_fn(move |mut request| {
        note_asked.store(true, Relaxed);
        stamp(&mut request);
        router.call(request)
    });
    let stream = Timed {
        stream,
        patience: terms.patience,
        stall: None,
        is_asked,
        _place: place,
    };
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(terms.patience)
        .max_buf_size(terms.head_bytes)
        .half_close(true);
    let mut connection = (http.serve_connection(TokioIo::new(stream), service)).with_upgrades();
    let error = (&mut connection).await.err();
    if let Some(error) = &error {
        tracing::debug!(%error, "a connection ended badly");
    }
    if let Some(parts) = connection.into_parts() {
        let mut timed = parts.io.into_inner();
        let unanswered = error.filter(|error| error.is_parse() && timed.is_mute());
        let last_words = unanswered.map(|error| refuse_head(&error, terms));
        let close = async {
            let last_words = last_words.unwrap_or_default();
            timed.stream.write_all(last_words.as_bytes()).await?;
            drain(&mut timed.stream).await
        };
        timeout(LINGER, close).await.ok();
    }
}

fn refuse_head(error: &hyper::Error, terms: Terms) -> String {
    if !error.is_parse_too_large() {
        return last_answer(StatusCode::BAD_REQUEST, "bad_request", &error.to_string());
    }
    let reason = format!(
        "a request's head may be {} KiB and 100 headers at most",
        terms.head_bytes >> 10
    );
    let status = StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE;
    last_answer(status, "head_too_large", &reason)
}

fn last_answer(status: StatusCode, error: &str, reason: &str) -> String {
    let body = json!({"error": error, "reason": reason}).to_string();
    format!(
        "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )
}

/// Closing on a body that is still arriving would reset the connection, and lose the answer.
async fn drain(stream: &mut Stream) -> io::Result<u64> {
    stream.shutdown().await?;
    tokio::io::copy(stream, &mut tokio::io::sink()).await
}

/// Tells clients why they are not served, but only so many at once. The rest are just closed.
#[derive(Clone)]
pub(crate) struct Refusals(Arc<Semaphore>);

impl Refusals {
    pub(crate) fn new(at_once: usize) -> Self {
        Self(Arc::new(Semaphore::new(at_once)))
    }

    /// The answer shows no parser a stranger's bytes. Without one, the stream is closed already.
    pub(crate) fn answer(
        &self,
        mut stream: Stream,
        status: StatusCode,
        error: &str,
        reason: String,
    ) -> Option<impl Future<Output = ()> + Send + use<>> {
        let place = self.0.clone().try_acquire_owned().ok()?;
        let response = last_answer(status, error, &reason);
        let tell = async move {
            // Clients discard an answer that comes before their request.
            stream.read_u8().await?;
            stream.write_all(response.as_bytes()).await?;
            drain(&mut stream).await
        };
        Some(async move {
            timeout(LINGER, tell).await.ok();
            drop(place);
        })
    }

    /// `limit` completes "it holds".
    pub(crate) fn too_many(
        &self,
        stream: Stream,
        limit: String,
    ) -> Option<impl Future<Output = ()> + Send + use<>> {
        let reason =
            format!("this listener holds {limit} at most; try again when some have closed");
        self.answer(
            stream,
            StatusCode::SERVICE_UNAVAILABLE,
            "too_many_connections",
            reason,
        )
    }
}

/// A stream whose writes fail once its client has taken nothing for too long.
struct Timed<P> {
    stream: Stream,
    patience: Duration,
    stall: Option<Pin<Box<Sleep>>>,
    is_asked: Arc<AtomicBool>,
    _place: P,
}

impl<P> Timed<P> {
    /// Before any request, hyper can only be refusing a head. It gives no reason, so that is left to us.
    fn is_mute(&self) -> bool {
        !self.is_asked.load(Relaxed)
    }

    fn watch(
        &mut self,
        cx: &mut Context<'_>,
        write: Poll<io::Result<usize>>,
    ) -> Poll<io::Result<usize>> {
        if write.is_ready() {
            self.stall = None;
            return write;
        }
        let stall = self
            .stall
            .get_or_insert_with(|| Box::pin(sleep(self.patience)));
        ready!(stall.as_mut().poll(cx));
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }
}

impl<P: Unpin> AsyncRead for Timed<P> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}

impl<P: Unpin> AsyncWrite for Timed<P> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        if self.is_mute() {
            return Poll::Ready(Ok(bytes.len()));
        }
        let write = Pin::new(&mut self.stream).poll_write(cx, bytes);
        self.watch(cx, write)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        if self.is_mute() {
            return Poll::Ready(Ok(slices.iter().map(|slice| slice.len()).sum()));
        }
        let write = Pin::new(&mut self.stream).poll_write_vectored(cx, slices);
        self.watch(cx, write)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.is_mute() {
            return Poll::Ready(Ok(()));
        }
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
