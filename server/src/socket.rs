//! A client's connection, which fails once the client has taken no byte for too long.

use std::io::{self, ErrorKind, IoSlice, Write};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Sleep, sleep};

/// How often a blocked write is tried within the limit.
const TRIES: u32 = 8;

pub(crate) struct Socket {
    /// `None` once it has failed.
    stream: Option<TcpStream>,
    limit: Duration,
    next_try: Option<Pin<Box<Sleep>>>,
    failed_tries: u32,
}

impl Socket {
    pub(crate) fn new(stream: TcpStream, limit: Duration) -> Self {
        Self { stream: Some(stream), limit, next_try: None, failed_tries: 0 }
    }

    fn stream(&mut self) -> io::Result<Pin<&mut TcpStream>> {
        self.stream.as_mut().map(Pin::new).ok_or_else(|| ErrorKind::NotConnected.into())
    }

    /// Writes although the system has reported no room. It reports that only once a third of its
    /// buffer is free, which can take a slow reader minutes.
    fn write_anyway(&mut self, pieces: &[IoSlice<'_>]) -> io::Result<usize> {
        let mut stream = self.stream.take().ok_or(ErrorKind::NotConnected)?.into_std()?;
        let written = stream.write_vectored(pieces);
        self.stream = Some(TcpStream::from_std(stream)?);
        written
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.stream()?.poll_read(context, buffer)
    }
}

impl AsyncWrite for Socket {
    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        pieces: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = match self.stream()?.poll_write_vectored(context, pieces) {
            Poll::Ready(written) => written,
            Poll::Pending => {
                let pause = self.limit / TRIES;
                let next_try = self.next_try.get_or_insert_with(|| Box::pin(sleep(pause)));
                ready!(next_try.as_mut().poll(context));
                // The stream is registered anew, and forgets who waits for it.
                context.waker().wake_by_ref();
                self.write_anyway(pieces)
            }
        };
        self.next_try = None;
        if !written.as_ref().is_err_and(|error| error.kind() == ErrorKind::WouldBlock) {
            self.failed_tries = 0;
            return Poll::Ready(written);
        }
        self.failed_tries += 1;
        if self.failed_tries < TRIES {
            return Poll::Pending;
        }
        tracing::warn!("dropped a client that has stopped reading");
        self.stream = None;
        Poll::Ready(Err(ErrorKind::TimedOut.into()))
    }

    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream()?.poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream()?.poll_shutdown(context)
    }
}
