//! The HTML export: the viewer and a session's data in one file.
//!
//! Each response that the viewer would fetch from a server is a JSON block in the page, which the
//! viewer parses when it needs it.

use std::collections::{HashMap, HashSet, VecDeque};

use serde::Serialize;
use serde_json::json;
use tokio::task::JoinHandle;
use turnseal::reports::Breach;
use turnseal::{
    Filter, Recorder, ResponseRow, Result, Rows, Session, SessionId, SessionSummary, View,
};

use crate::page;
use crate::settings::Settings;
use crate::view::{Outline, Reels, images, show};

/// How many turns are in memory at once.
const BATCH_TURNS: usize = 16;

/// What an [`HtmlExport`] takes in.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct HtmlOptions {
    /// The state of the session. Subagents' sessions are read in their latest.
    pub view: View,
    /// Whether to add the sessions of its subagents.
    pub subagents: bool,
    /// Whether to leave secrets as they are.
    pub unmasked: bool,
}

/// A session as a page that needs no server, made a few turns at a time.
pub struct HtmlExport {
    summary: SessionSummary,
    current: Option<Current>,
    waiting: VecDeque<Opened>,
    /// The subagents whose parents have yet to be written.
    subagents: HashMap<SessionId, Opened>,
    text: String,
    subagents_left_out: usize,
    pictures: usize,
    is_damaged: bool,
}

/// A session, with what the page shows beside it.
struct Opened {
    session: Session,
    findings: Vec<Breach>,
    /// An audit that runs while the turns are written, and gives `findings`.
    audit: Option<JoinHandle<Result<Rows<Breach>>>>,
    responses: Vec<ResponseRow>,
}

/// The session being written.
struct Current {
    opened: Opened,
    reels: Reels,
    generation: Option<u32>,
    next_turn: usize,
}

impl HtmlExport {
    /// The session that `query` names.
    pub async fn new(
        recorder: &Recorder,
        query: &str,
        settings: &Settings,
        options: HtmlOptions,
    ) -> Result<Self> {
        let id = recorder.resolve(query).await?;
        let recorder = match options.unmasked {
            true => recorder.exact(),
            false => recorder.clone().with_masking(settings.secrets.clone()),
        };
        let root = open(&recorder, &id, options.view, settings).await?;
        let (summary, count) = (root.session.summary().clone(), root.session.subagents().len());
        let subagents = match options.subagents && count > 0 {
            true => open_subagents(&recorder, &id, settings).await?,
            false => HashMap::new(),
        };
        let mut export = Self {
            summary,
            subagents,
            current: None,
            waiting: VecDeque::new(),
            text: page::start(),
            subagents_left_out: if options.subagents { 0 } else { count },
            pictures: 0,
            is_damaged: false,
        };
        let about = json!({"session": export.summary.id, "masked": !options.unmasked});
        block(&["export"], &about, &mut export.text);
        export.begin(root, options.view.generation);
        Ok(export)
    }

    /// The next piece of the page, or `None` at its end.
    pub async fn next(&mut self) -> Result<Option<String>> {
        let Some(mut current) = self.current.take() else { return Ok(None) };
        let (session, first) = (&current.opened.session, current.next_turn);
        let (id, out) = (session.summary().id.as_str(), &mut self.text);
        let (mut scenes, lost) = session.scenes(first..first + BATCH_TURNS).await?;
        scenes.iter_mut().for_each(|scene| current.reels.add(scene));
        let turns = show(session, scenes, false, !lost.is_empty()).await?;
        for (place, turn) in (first..).zip(&turns) {
            self.is_damaged |= turn.damaged;
            block(&["scene", id, &place.to_string()], turn, out);
        }
        let items = turns.iter().flat_map(|turn| &turn.items);
        let seqs: Vec<_> = items.flat_map(|item| item.image_seqs.clone()).collect();
        self.pictures += seqs.len();
        let write =
            |seq: u64, record: &_| block(&["images", id, &seq.to_string()], &images(record), out);
        session.each_record(seqs, write).await?;
        if turns.len() == BATCH_TURNS {
            self.current = Some(Current { next_turn: first + BATCH_TURNS, ..current });
        } else {
            self.end(current).await?;
            match self.waiting.pop_front() {
                Some(opened) => self.begin(opened, None),
                None => self.text.push_str(&page::end()),
            }
        }
        Ok(Some(std::mem::take(&mut self.text)))
    }

    /// The session at a glance.
    pub fn summary(&self) -> &SessionSummary {
        &self.summary
    }

    /// How many subagents' sessions the options leave out.
    pub fn subagents_left_out(&self) -> usize {
        self.subagents_left_out
    }

    /// How many of the records written so far hold pictures, in which nothing can be masked.
    pub fn records_with_pictures(&self) -> usize {
        self.pictures
    }

    /// Whether a session written so far is known to have lost records.
    pub fn is_damaged(&self) -> bool {
        self.is_damaged
    }

    fn begin(&mut self, opened: Opened, generation: Option<u32>) {
        let (session, outline) = (&opened.session, Outline::new(&opened.session, generation, &[]));
        block(&["outline", session.summary().id.as_str()], &outline, &mut self.text);
        let reels = Reels::new(session, &opened.responses, 0);
        self.current =
            Some(Current { opened, reels, generation: outline.generation, next_turn: 0 });
    }

    async fn end(&mut self, Current { opened, reels, generation, .. }: Current) -> Result<()> {
        let Opened { session, mut findings, audit, .. } = opened;
        if let Some(audit) = audit {
            findings = audit.await.map_err(|_| turnseal::Error::Worker)??.rows;
        }
        let summary = session.summary();
        let (id, out) = (summary.id.as_str(), &mut self.text);
        block(&["timeline", id], &reels.timeline, out);
        // No finding may quote a version that is not in the page.
        let mut in_view = HashSet::new();
        let erased = findings.iter().filter(|finding| finding.erased).map(|finding| finding.seq);
        let look = |seq, record: &turnseal::store::Record| {
            in_view.extend((Some(record.track.generation) == generation).then_some(seq));
        };
        session.each_record(Vec::from_iter(erased), look).await?;
        findings.retain(|finding| match generation {
            Some(_) => in_view.contains(&finding.seq),
            None => !finding.erased && finding.seq < summary.records,
        });
        block(&["findings", id], &findings, out);
        self.is_damaged |= summary.damaged;
        self.waiting.extend(session.subagents().iter().filter_map(|id| self.subagents.remove(id)));

        Ok(())
    }
}

/// Opens a session, and then begins its audit, which finds the secrets cached by the opening.
async fn open(
    recorder: &Recorder,
    id: &SessionId,
    view: View,
    settings: &Settings,
) -> Result<Opened> {
    let (auditor, filter, own) =
        (recorder.clone(), Filter::from(Some(id.as_str())), settings.clone());
    let session = recorder.session_in(id.as_str(), view).await?;
    let runtime = tokio::runtime::Handle::current();
    let audit = tokio::task::spawn_blocking(move || {
        runtime.block_on(auditor.findings(&filter, &own.audit, &own.secrets))
    });

    let responses = recorder.responses(&Filter::from(Some(id.as_str())), &settings.prices).await?;
    Ok(Opened { session, findings: Vec::new(), audit: Some(audit), responses: responses.rows })
}

/// Opens and audits all the subagents of a session at once, as each query costs the whole family.
async fn open_subagents(
    recorder: &Recorder,
    id: &SessionId,
    settings: &Settings,
) -> Result<HashMap<SessionId, Opened>> {
    let mut family = Filter::from(Some(id.as_str()));
    family.subagents = true;
    let mut all = HashMap::new();
    for session in recorder.subagents(id.as_str()).await? {
        let (id, (findings, responses)) = (session.summary().id.clone(), Default::default());
        all.insert(id, Opened { session, findings, audit: None, responses });
    }
    for finding in recorder.findings(&family, &settings.audit, &settings.secrets).await?.rows {
        if let Some(opened) = all.get_mut(&finding.session) {
            opened.findings.push(finding);
        }
    }
    for response in recorder.responses(&family, &settings.prices).await?.rows {
        if let Some(opened) = all.get_mut(&response.session) {
            opened.responses.push(response);
        }
    }
    Ok(all)
}

/// Only `<` can end a data block or open a comment in it, and JSON can spell that otherwise.
fn block(key: &[&str], value: &impl Serialize, out: &mut String) {
    let (key, json) =
        (hex::encode(key.join("/")), serde_json::to_string(value).unwrap_or_default());
    let json = json.replace('<', "\\u003c");
    out.extend(["<script type=\"application/json\" id=\"data-", &key, "\">", &json, "</script>\n"]);
}
