//! Random operations, crashes and reopenings, on every store, against a simple model.
//!
//! A crash drops the whole runtime, so that a writer's background work dies wherever it stands.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use proptest::prelude::*;
use turnseal::TurnStatus::{Cancelled, Completed, Interrupted, Queued, Running};
use turnseal::store::{self, IfAbsent, Store};
use turnseal::{Error, Event, Recorder, SessionInfo, TurnStatus, Writer};

use crate::{id, turns};

#[derive(Clone, Debug)]
enum Op {
    Queue,
    CancelQueued,
    Begin,
    BeginNext,
    Text,
    Durable,
    Finish,
    Unlock,
    CloseAndReopen,
    Put(u8),
    Delete(u8),
    Swap { key: u8, is_stale: bool },
}

fn op() -> impl Strategy<Value = Op> {
    use Op::*;
    let plain = vec![
        Queue,
        Queue,
        CancelQueued,
        Begin,
        BeginNext,
        Text,
        Text,
        Text,
        Durable,
        Finish,
        Unlock,
        CloseAndReopen,
    ];
    prop_oneof![
        12 => prop::sample::select(plain),
        1 => (0..2_u8).prop_map(Put),
        1 => (0..2_u8).prop_map(Delete),
        1 => (0..2_u8, any::<bool>()).prop_map(|(key, is_stale)| Swap { key, is_stale }),
    ]
}

#[derive(Debug)]
struct ModelTurn {
    id: String,
    status: TurnStatus,
    reply: String,
    /// How much of the reply has been acknowledged as durable.
    durable: usize,
}

#[derive(Default)]
struct Model {
    turns: Vec<ModelTurn>,
    keys: BTreeMap<String, (u64, String)>,
    generation: u64,
}

impl Model {
    fn add(&mut self, id: &str, status: TurnStatus) {
        self.turns.push(ModelTurn { id: id.into(), status, reply: String::new(), durable: 0 });
    }

    fn first(&self, status: TurnStatus) -> Option<usize> {
        self.turns.iter().position(|turn| turn.status == status)
    }

    fn end(&mut self, from: TurnStatus, to: TurnStatus) {
        self.turns.iter_mut().filter(|turn| turn.status == from).for_each(|turn| turn.status = to);
    }

    fn acknowledge(&mut self) {
        self.turns.iter_mut().for_each(|turn| turn.durable = turn.reply.len());
    }

    /// Unacknowledged events may be missing, but only from the end. The model adopts what is found.
    async fn check(&mut self, recorder: &Recorder) {
        let stored = turns(recorder).await;
        assert_eq!(stored.len(), self.turns.len());
        for (found, turn) in stored.iter().zip(&mut self.turns) {
            assert_eq!((&found.id, found.status), (&turn.id, turn.status));
            let reply: String = found.items[1..].iter().map(|entry| &*entry.item.text).collect();
            assert!(
                turn.reply.starts_with(&reply) && reply.len() >= turn.durable,
                "{reply} of {turn:?}"
            );
            (turn.durable, turn.reply) = (reply.len(), reply);
        }
        let keys = recorder.kv().list("").await.unwrap().into_iter();
        assert_eq!(
            keys.map(|e| (e.key, (e.version, e.json))).collect::<BTreeMap<_, _>>(),
            self.keys
        );
        assert_eq!(recorder.state(&id()).await.unwrap().generation(), self.generation);
    }

    async fn apply(
        &mut self,
        step: usize,
        op: &Op,
        recorder: &Recorder,
        mut writer: Writer,
    ) -> Writer {
        let (session, kv, running) = (id(), recorder.kv(), self.first(Running));
        match (op, running) {
            (Op::Queue, _) => self.add(&recorder.queue(&session, "queued").await.unwrap(), Queued),
            (Op::CancelQueued, _) => {
                if let Some(turn) = self.first(Queued).map(|at| &mut self.turns[at]) {
                    assert!(recorder.cancel(&session, Some(&turn.id)).await.unwrap());
                    turn.status = Cancelled;
                }
            }
            (Op::Begin, _) => {
                self.end(Running, Interrupted);
                self.add(writer.begin("now").await.unwrap().id(), Running);
                self.acknowledge();
            }
            (Op::BeginNext, _) => {
                let begun = writer.begin_next().await.unwrap().map(|turn| turn.id().to_owned());
                let next = self.first(Queued).map(|at| self.turns.remove(at).id);
                assert_eq!(begun, next);
                if let Some(id) = next {
                    self.end(Running, Interrupted);
                    self.add(&id, Running);
                }
            }
            (Op::Text, Some(at)) => {
                writer.record(Event::text(format!("{step} "))).await.unwrap();
                self.turns[at].reply += &format!("{step} ");
            }
            (Op::Text, None) => {}
            (Op::Finish, Some(_)) => {
                let end =
                    Event::TurnEnded { turn: None, status: Default::default(), failure: None };
                writer.record(end).await.unwrap();
                writer.durable().await.unwrap();
                self.end(Running, Completed);
                self.acknowledge();
            }
            (Op::Durable | Op::Finish, _) => {
                writer.durable().await.unwrap();
                self.acknowledge();
                self.check(recorder).await;
            }
            (Op::Unlock, _) => {
                writer.unlock().await.unwrap();
                self.end(Running, Interrupted);
                self.acknowledge();
                recorder.unload(&session).await.unwrap();
                return recorder.lock(&session).await.unwrap();
            }
            (Op::CloseAndReopen, _) => {
                self.generation += 1;
                assert_eq!(recorder.close_session(&session).await.unwrap(), self.generation);
                recorder.reopen(&session).await.unwrap();
                assert!(matches!(writer.begin("stale").await, Err(Error::Closed(_))));
                drop(writer);
                [Running, Queued].into_iter().for_each(|open| self.end(open, Cancelled));
                self.check(recorder).await;
                return recorder.lock(&session).await.unwrap();
            }
            (Op::Put(key), _) => {
                let version = kv.put(&key.to_string(), &step).await.unwrap();
                self.keys.insert(key.to_string(), (version, step.to_string()));
            }
            (Op::Delete(key), _) => {
                kv.delete(&key.to_string()).await.unwrap();
                self.keys.remove(&key.to_string());
            }
            (Op::Swap { key, is_stale }, _) => {
                let key = key.to_string();
                let known = self.keys.get(&key).map(|(version, _)| *version);
                let tried = known.unwrap_or(0) + u64::from(*is_stale);
                let written = kv.put_if_version(&key, tried, &step).await.unwrap();
                assert_eq!(written.is_ok(), known == Some(tried));
                self.keys.extend(written.map(|version| (key, (version, step.to_string()))));
            }
        }
        writer
    }
}

/// Each list of operations is one life of a host, which ends in a crash.
fn live(lives: &[Vec<Op>], open: impl Fn() -> Arc<dyn Store>) {
    let mut model = Model::default();
    for (life, ops) in lives.iter().map(Vec::as_slice).chain([&[][..]]).enumerate() {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        runtime.block_on(async {
            let recorder = Recorder::new(open());
            if life == 0 {
                recorder.create(&id(), SessionInfo::default()).await.unwrap();
            }
            model.end(Running, Interrupted);
            model.check(&recorder).await;
            assert!(recorder.verify().await.unwrap().problems.is_empty());
            let mut writer = recorder.try_lock(&id()).await.unwrap().unwrap();
            for (step, op) in ops.iter().enumerate() {
                writer = model.apply(step, op, &recorder, writer).await;
            }
        });
    }
}

fn in_folder(lives: &[Vec<Op>], open: fn(&Path) -> store::Result<Arc<dyn Store>>) {
    let folder = tempfile::tempdir().unwrap();
    live(lives, || open(folder.path()).unwrap());
}

fn lives() -> impl Strategy<Value = Vec<Vec<Op>>> {
    prop::collection::vec(prop::collection::vec(op(), 0..25), 1..4)
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(32))]

    #[test]
    fn the_memory_store_agrees_with_the_model(lives in lives()) {
        let store = store::memory().unwrap();
        live(&lives, || store.clone());
    }

    #[test]
    fn the_local_store_agrees_with_the_model(lives in lives()) {
        in_folder(&lives, |folder| store::local(folder, IfAbsent::Create));
    }

    #[test]
    fn the_sled_store_agrees_with_the_model(lives in lives()) {
        in_folder(&lives, |folder| store::sled_at(folder, IfAbsent::Create));
    }

    #[test]
    fn the_postgres_store_agrees_with_the_model(lives in lives()) {
        if let Some(database) = store::ScratchDatabase::new().unwrap() {
            live(&lives, || store::postgres(&database.url(), IfAbsent::Create).unwrap());
        }
    }
}
