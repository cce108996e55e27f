//! Serves one connection whose messages are lines.

use std::io;
use std::sync::Arc;

use tokio::io::{
    AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, BufWriter,
};
use tokio::sync::{Semaphore, mpsc};
use turnseal::Recorder;
use turnseal::store::RECORD_BYTES_MAX;

use super::connection::{Connection, response};
use super::error::Kind;

/// Reading pauses while the calls that have not been answered take this much.
const UNANSWERED_BYTES_MAX: usize = 2 * RECORD_BYTES_MAX;
/// What a call takes besides its text.
const CALL_BYTES: usize = 2048;
const BUFFER_BYTES: usize = 64 << 10;

/// Speaks the host protocol, a message a line, until `input` ends. It then finishes the calls that
/// do not wait, and frees the connection's locks. The client may have programs run on this machine.
pub async fn serve_host(
    recorder: &Recorder,
    input: impl AsyncRead + Unpin,
    output: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    serve_lines(Connection::new(recorder, true), input, output, std::future::pending()).await
}

/// `stop` ends the connection as the end of its input would.
pub(crate) async fn serve_lines(
    connection: Arc<Connection>,
    input: impl AsyncRead + Unpin,
    output: impl AsyncWrite + Unpin,
    stop: impl Future<Output = ()>,
) -> io::Result<()> {
    let (answers, answered) = mpsc::channel(1);
    let room = Arc::new(Semaphore::new(UNANSWERED_BYTES_MAX));
    let serve = async {
        let read = tokio::select! {
            read = read(&connection, input, &answers, &room) => read,
            () = answers.closed() => Ok(()),
            () = stop => Ok(()),
            () = connection.presences.expire() => Ok(()),
        };
        connection.close();
        drop((answers, room.acquire_many(UNANSWERED_BYTES_MAX as u32).await));
        connection.release().await;
        read
    };
    // A client that has gone takes no answers, which is no fault.
    tokio::join!(serve, write(output, answered)).0
}

async fn read(
    connection: &Arc<Connection>,
    input: impl AsyncRead + Unpin,
    answers: &mpsc::Sender<String>,
    room: &Arc<Semaphore>,
) -> io::Result<()> {
    let mut input = BufReader::with_capacity(BUFFER_BYTES, input);
    loop {
        let mut line = Vec::new();
        match (&mut input).take(RECORD_BYTES_MAX as u64 + 1).read_until(b'\n', &mut line).await? {
            0 => return Ok(()),
            1..=RECORD_BYTES_MAX => {}
            _ => {
                let cause =
                    format!("a message is longer than the limit of {} MiB", RECORD_BYTES_MAX >> 20);
                let _ = answers.send(response(None, Err(Kind::TooLarge.with(&cause)))).await;
                return Err(io::Error::other(cause));
            }
        }
        let message = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
        if !message.is_empty() {
            let share = room.clone().acquire_many_owned((message.len() + CALL_BYTES) as u32).await;
            let (answer, answers) = (connection.answer(message), answers.clone());
            tokio::spawn(async move {
                if let Some(answer) = answer.await {
                    let _ = answers.send(answer).await;
                }
                drop(share);
            });
        }
    }
}

async fn write(
    output: impl AsyncWrite + Unpin,
    mut answered: mpsc::Receiver<String>,
) -> io::Result<()> {
    let mut output = BufWriter::with_capacity(BUFFER_BYTES, output);
    while let Some(answer) = answered.recv().await {
        output.write_all((answer + "\n").as_bytes()).await?;
        if answered.is_empty() {
            output.flush().await?;
        }
    }
    Ok(())
}
