//! `turnseal append`

use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;

use anyhow::{Context as _, Result, bail};
use turnseal::store::{IfAbsent, RECORD_BYTES_MAX};
use turnseal::{Event, EventParser, Presence, Recorder, Seq, SessionId};

use crate::context::{Context, Status};
use crate::input::decoded;
use crate::output::{ClosedPipe, Output};

/// Lines that have already arrived share one sync, up to about this many bytes.
const BATCH_BYTES: usize = 64 << 10;

#[derive(clap::Args)]
#[command(
    after_help = r#"It prints {"seq":N} for each event once that is on disk, and stops at the first bad line.
Example: echo '{"type":"turn_started","prompt":"Hello"}' | turnseal append my-run"#
)]
pub(crate) struct Args {
    /// The whole id, or a native id; a new id creates the session
    session: SessionId,
}

pub(crate) async fn run(args: Args, context: &mut Context) -> Result<Status> {
    let recorder = context.store.open(IfAbsent::Create)?;
    let session = recorder.append_target(args.session).await?;

    let appended = append_all(&recorder, &session, &mut context.out).await;
    let closed = recorder.close().await;
    appended.and(closed.map_err(Into::into)).map(|()| Status::Success)
}

async fn append_all(recorder: &Recorder, session: &SessionId, out: &mut Output) -> Result<()> {
    let mut input = BufReader::with_capacity(BATCH_BYTES, decoded(io::stdin()));
    let (mut batch, mut line, mut parser) = (Vec::new(), Vec::new(), EventParser::default());
    let mut appender = Appender { recorder, session, presence: None, end: None };
    for number in 1_u64.. {
        let read = read_event(&mut input, &mut line, &mut parser)
            .with_context(|| format!("standard input, line {number}"));
        let is_over = line.is_empty() || read.is_err();
        let refusal = read.map(|event| batch.extend(event));
        // Store and acknowledge the batch before any read that could block.
        if !batch.is_empty()
            && (is_over
                || matches!(batch.last(), Some(Event::SessionClosed { .. }))
                || !input.buffer().contains(&b'\n'))
        {
            let events = std::mem::take(&mut batch);
            let seqs = appender.append(&events).await?;
            let printed = out
                .json_lines(seqs.map(|seq| serde_json::json!({ "seq": seq })))
                .and_then(|()| out.flush());
            // The events still matter when nobody reads their acknowledgements.
            printed.or_else(|error| if error.is::<ClosedPipe>() { Ok(()) } else { Err(error) })?;
        }
        if is_over {
            return refusal;
        }
    }
    Ok(())
}

struct Appender<'a> {
    recorder: &'a Recorder,
    session: &'a SessionId,
    /// Held while a turn is open, which shows it as running for as long as this process lives.
    presence: Option<Presence>,
    /// Where the last batch ended.
    end: Option<Seq>,
}

impl Appender<'_> {
    async fn append(&mut self, events: &[Event]) -> Result<Range<Seq>> {
        if let Some(end) = self.end {
            let mut others = self.recorder.subscribe(self.session, end);
            while let Some(entry) = others.try_next().await? {
                if matches!(entry.event, Event::SessionClosed { .. }) {
                    bail!(turnseal::Error::Closed(self.session.clone()));
                }
            }
        }
        let is_open = Presence::is_needed_after(events);
        // An update continues a turn too, which an earlier `append` may have left open.
        let has_update = events.iter().any(|event| matches!(event, Event::ItemUpdated { .. }));
        if (is_open == Some(true) || has_update) && self.presence.is_none() {
            self.presence = self.recorder.attend(self.session).await?;
        }
        let seqs = self.recorder.append_checked(self.session, events, None, None).await?;
        self.presence.take_if(|_| is_open == Some(false));
        self.end = Some(seqs.end);
        Ok(seqs)
    }
}

/// The event on the next line, which is left in `line`; none for a blank line or the end.
fn read_event(
    input: &mut impl BufRead,
    line: &mut Vec<u8>,
    parser: &mut EventParser,
) -> Result<Option<Event>> {
    line.clear();
    if input.take(RECORD_BYTES_MAX as u64 + 1).read_until(b'\n', line)? > RECORD_BYTES_MAX {
        bail!("longer than the limit of {} MiB", RECORD_BYTES_MAX >> 20);
    }
    let text = std::str::from_utf8(line).context("not UTF-8")?.trim();
    match (!text.is_empty()).then(|| parser.parse(text)).transpose()? {
        Some(event) if event.is_reserved() => bail!(turnseal::Error::ReservedEvent),
        Some(Event::KeyWritten { .. }) => bail!("keys are written with `turnseal kv put`"),
        event => Ok(event),
    }
}
