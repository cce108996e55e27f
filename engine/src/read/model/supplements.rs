//! Supplements: what a turn takes from its copies in other channels, so that merging hides nothing.

use std::collections::{HashMap, HashSet, VecDeque};

use serde::{Deserialize, Serialize};
use turnseal_core::{Detail, Entry, Event, SourceRole, path};
use turnseal_projections::{Action, Actions, Merged, TurnPlace};

use super::Model;

/// Something that only a copy of a turn has.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Supplement {
    Prompt,
    /// Its requests for permission, with their decisions.
    Approvals,
    /// The command or edit with this id.
    Action(String),
}

/// The id that an item of the turn `donor` has as a supplement to another turn.
fn supplement_id(donor: &str, id: &str) -> String {
    format!("{donor}/{id}")
}

impl Model {
    /// Drops the commands and edits of duplicate turns. One that was seen live, and that no shown
    /// turn has, stays as a supplement to its turn. Returns each turn's supplements.
    pub(crate) fn supplement(
        &mut self,
        merged: &[Merged],
        members: &[usize],
    ) -> Vec<Vec<(TurnPlace, Supplement)>> {
        let id = |(track, turn): TurnPlace| self.turns.tracks[track].heads[turn].id.as_str();
        let (mut turns, mut supplements) = (HashMap::new(), Vec::new());
        for (number, turn) in merged.iter().enumerate() {
            for place in turn.copies.iter().chain([&turn.turn]) {
                turns.insert((place.0, id(*place)), (number, *place));
            }
            let parts = [
                (turn.prompt_from, Supplement::Prompt),
                (turn.approvals_from, Supplement::Approvals),
            ];
            supplements.push(
                parts
                    .into_iter()
                    .filter_map(|(from, supplement)| Some((from?, supplement)))
                    .collect::<Vec<_>>(),
            );
        }
        let is_shown = |at: usize, action: &Action| {
            turns
                .get(&(at, &*action.turn))
                .is_none_or(|(number, place)| merged[*number].turn == *place)
        };
        let number =
            |at: usize, action: &Action| turns.get(&(at, &*action.turn)).map(|(number, _)| *number);
        let mut decided = HashMap::<_, VecDeque<_>>::new();
        for at in members {
            for run in
                self.activity.0[*at].commands.iter().filter(|run| !is_shown(*at, &run.action))
            {
                let known =
                    decided.entry((number(*at, &run.action), run.command.clone())).or_default();
                known.extend(run.action.permission.clone());
            }
        }
        for at in members {
            for run in
                self.activity.0[*at].commands.iter_mut().filter(|run| is_shown(*at, &run.action))
            {
                let seen = decided.get_mut(&(number(*at, &run.action), run.command.clone()));
                run.action.permission =
                    run.action.permission.take().or(seen.and_then(VecDeque::pop_front));
            }
        }
        let (mut commands, mut names) = (HashSet::new(), HashSet::new());
        for at in members {
            let Actions { commands: runs, edits, .. } = &self.activity.0[*at];
            commands.extend(
                runs.iter()
                    .filter(|run| is_shown(*at, &run.action))
                    .map(|run| run.command.trim().to_owned()),
            );
            let files = edits
                .iter()
                .filter(|edit| is_shown(*at, &edit.action))
                .flat_map(|edit| &edit.files);
            names.extend(files.map(|file| path::file_name(&file.path).to_owned()));
        }
        for at in members {
            let role = self.overview.tracks[*at].role();
            let can_add =
                matches!(role, SourceRole::Recording | SourceRole::Stream | SourceRole::Hooks)
                    || self.overview.is_superseded(*at);
            let mut add = |action: &mut Action| {
                let Some((number, place)) = turns.get(&(*at, &*action.turn)).copied() else {
                    return;
                };
                supplements[number].push((place, Supplement::Action(action.item.clone())));
                action.item = supplement_id(&action.turn, &action.item);
                action.turn = id(merged[number].turn).to_owned();
            };
            let mut keep = |action: &mut Action, is_new: &mut dyn FnMut() -> bool| {
                let is_added = !is_shown(*at, action) && can_add && !action.sidechain && is_new();
                let is_kept = is_added || is_shown(*at, action);
                if is_added {
                    add(action);
                }
                is_kept
            };
            let Actions { commands: runs, edits, others, .. } = &mut self.activity.0[*at];
            others.retain(|other| is_shown(*at, &other.action));
            runs.retain_mut(|run| {
                keep(&mut run.action, &mut || commands.insert(run.command.trim().to_owned()))
            });
            edits.retain_mut(|edit| {
                let mut new = edit.files.iter().map(|file| path::file_name(&file.path).to_owned());
                keep(&mut edit.action, &mut || new.any(|name| names.insert(name)))
            });
        }
        supplements
    }
}

impl Supplement {
    /// Inserts the supplement from `copy`, the events of the turn `donor`, into a turn's `own`.
    pub(crate) fn graft(&self, donor: &str, copy: &[Entry], own: &mut Vec<Entry>) {
        if *self == Self::Prompt {
            return graft_prompt(copy, own);
        }
        let mut ids = HashSet::new();
        for entry in copy {
            let mut event = entry.event.clone();
            let anchor;
            match &mut event {
                Event::Item { turn, item } => {
                    if !(*self == Self::Approvals && item.is_request()
                        || matches!(self, Self::Action(id) if *id == item.id))
                    {
                        continue;
                    }
                    ids.insert(item.id.clone());
                    anchor = item.parent.take().and_then(|call| call_in(own, &call, copy));
                    item.parent = anchor.as_ref().map(|(_, call)| call.clone());
                    (item.id, *turn) = (supplement_id(donor, &item.id), None);
                }
                Event::ItemUpdated { turn, update } if ids.contains(&update.id) => {
                    (update.id, *turn) = (supplement_id(donor, &update.id), None);
                    anchor = own
                        .iter()
                        .rposition(|known| is_item(known, &update.id))
                        .map(|at| (at, String::new()));
                }
                _ => continue,
            }
            let end = own.iter().rposition(|known| !matches!(known.event, Event::TurnEnded { .. }));
            let place = anchor.map(|(at, _)| at).or(end).map_or(0, |at| at + 1);
            own.insert(place, Entry { event, ..*entry });
        }
    }
}

fn is_item(entry: &Entry, id: &str) -> bool {
    matches!(&entry.event, Event::Item { item, .. } if item.id == id)
}

/// The index and id in `own` of the call that has `id` in `copy`.
fn call_in(own: &[Entry], id: &str, copy: &[Entry]) -> Option<(usize, String)> {
    let items = |entries: &'_ [Entry]| {
        let each = entries.iter().enumerate().filter_map(|(at, entry)| match &entry.event {
            Event::Item { item, .. } if !item.is_request() => {
                Some((at, item.id.clone(), item.text.clone()))
            }
            _ => None,
        });
        each.collect::<Vec<_>>()
    };
    let (own, copy) = (items(own), items(copy));
    let text = copy.iter().rfind(|(_, known, _)| known == id).map(|(.., text)| text);
    let found = own
        .iter()
        .find(|(_, known, _)| known == id)
        .or(own.iter().find(|(.., own)| Some(own) == text));
    found.map(|(at, id, _)| (*at, id.clone()))
}

fn graft_prompt(copy: &[Entry], own: &mut [Entry]) {
    let text = copy.iter().find_map(|entry| match &entry.event {
        Event::TurnStarted { prompt, .. } => prompt.as_ref(),
        Event::Item { item, .. } if item.detail == Detail::UserMessage => Some(&item.text),
        _ => None,
    });
    for entry in own {
        if let Event::TurnStarted { prompt, .. } = &mut entry.event {
            return *prompt = text.cloned();
        }
    }
}
