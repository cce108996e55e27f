//! Two hosts and an HTTP client race over one session. A model then replays its log, and must
//! agree with what each of them was told.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use proptest::prelude::*;
use serde_json::json;
use turnseal::{Decision, Error, Event, Item, ItemStatus, Outcome, Recorder, SessionId, Writer};

use crate::support::Served;

#[derive(Clone, Copy, Debug)]
enum Op {
    Queue,
    Cancel,
    CancelQueued,
    /// Looks at the pending requests, to decide them later.
    Look,
    Decide(bool),
    CloseAndReopen,
    Pause,
}

/// What the parties were told.
#[derive(Default)]
struct Told {
    queued: Vec<String>,
    /// Each decision that was accepted, by request, with the command that the client saw.
    decided: BTreeMap<String, (bool, String)>,
    /// The commands that hosts ran, by request.
    ran: Vec<(String, String)>,
    /// The host that was given each turn.
    begun: BTreeMap<String, String>,
}

#[derive(Default)]
struct Race {
    told: Mutex<Told>,
    is_locked: AtomicBool,
    is_over: AtomicBool,
}

fn session() -> SessionId {
    "s".parse().unwrap()
}

impl Race {
    fn tell(&self, change: impl FnOnce(&mut Told)) {
        change(&mut self.told.lock().unwrap());
    }

    async fn host(&self, name: &str, recorder: Recorder, is_resumable: bool) {
        for round in (0..).take_while(|_| !self.is_over.load(SeqCst)) {
            let done = match recorder.lock(&session()).await {
                Ok(mut writer) => {
                    assert!(!self.is_locked.swap(true, SeqCst), "two hosts hold the lock");
                    let done = self.turn(name, round, &mut writer, is_resumable).await;
                    self.is_locked.store(false, SeqCst);
                    done.and(writer.unlock().await)
                }
                Err(error) => Err(error),
            };
            assert!(matches!(done, Ok(()) | Err(Error::Closed(_))), "{done:?}");
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    }

    /// Every request has the same id. A host that gets no reply soon leaves its turn open.
    async fn turn(
        &self,
        name: &str,
        round: u32,
        writer: &mut Writer,
        is_resumable: bool,
    ) -> turnseal::Result<()> {
        let request = match writer.resume().await? {
            Some((_, mut requests)) => requests.remove(0),
            None => {
                let Some(mut turn) = writer.begin_next().await? else { return Ok(()) };
                self.tell(|told| {
                    assert!(told.begun.insert(turn.id().into(), name.into()).is_none())
                });
                turn.text(name).await?;
                let approval = Item::approval("may", format!("{name} {round}"), None);
                if is_resumable {
                    turn.request_resumable(approval).await?
                } else {
                    turn.request(approval).await?
                }
            }
        };
        let turn = writer.turn().unwrap();
        let Ok(reply) = tokio::time::timeout(Duration::from_millis(60), turn.reply(&request)).await
        else {
            return Ok(());
        };
        match reply? {
            reply if reply.status == ItemStatus::Completed => {
                self.tell(|told| told.ran.push((request, reply.text)))
            }
            reply if reply.status == ItemStatus::Cancelled => {
                return turn.end(Outcome::Cancelled).await;
            }
            _ => {}
        }
        turn.finish().await
    }

    fn client(&self, served: &Served, ops: &[Op]) {
        let mut seen = VecDeque::new();
        let call = |method, mut params: serde_json::Value| {
            params["session"] = json!("s");
            let answer = served.rpc(method, params);
            assert!(
                answer.as_ref().err().is_none_or(|kind| kind == "not_pending"),
                "{method}: {answer:?}"
            );
            answer.ok()
        };
        for op in ops {
            match *op {
                Op::Queue => {
                    let turn = call("queue", json!({"prompt": "Go"})).unwrap()["turn"].take();
                    self.tell(|told| told.queued.push(turn.as_str().unwrap().into()));
                }
                Op::Cancel => drop(call("cancel", json!({}))),
                Op::CancelQueued => {
                    let turn = self.told.lock().unwrap().queued.last().cloned();
                    call("cancel", json!({"turn": turn}));
                }
                Op::Look => seen.extend(
                    call("state", json!({})).unwrap()["requests"].as_array().unwrap().clone(),
                ),
                Op::Decide(approves) => {
                    let Some(request) = (if approves { seen.pop_back() } else { seen.pop_front() })
                    else {
                        continue;
                    };
                    let decision = if approves { Decision::Approved } else { Decision::Denied };
                    if call(
                        "decide",
                        json!({"request": request["id"], "decision": decision, "by": "web"}),
                    )
                    .is_some()
                    {
                        let [id, command] =
                            ["id", "text"].map(|key| request[key].as_str().unwrap().to_owned());
                        self.tell(|told| {
                            assert_eq!(
                                told.decided.entry(id).or_insert((approves, command)).0,
                                approves
                            )
                        });
                    }
                }
                Op::CloseAndReopen => {
                    drop(["close", "reopen"].map(|method| call(method, json!({}))))
                }
                Op::Pause => std::thread::sleep(Duration::from_millis(20)),
            }
        }
    }
}

/// The session as its log must leave it.
#[derive(Default)]
struct Model {
    queued: Vec<String>,
    waiting: VecDeque<String>,
    running: Option<String>,
    /// Each request's command, and the first reply to it.
    requests: BTreeMap<String, (String, Option<Option<Decision>>)>,
    is_closed: bool,
}

impl Model {
    fn apply(&mut self, seq: u64, event: Event, told: &Told) {
        assert_eq!(self.is_closed, event == Event::SessionReopened, "{event:?}");
        match event {
            Event::TurnQueued { .. } => {
                self.queued.push(format!("turn-{seq}"));
                self.waiting.push_back(format!("turn-{seq}"));
            }
            Event::TurnStarted { turn, .. } => {
                assert_eq!((&self.running, &turn), (&None, &self.waiting.pop_front()));
                self.running = turn;
            }
            Event::TurnEnded { turn, .. } => {
                self.waiting.retain(|other| Some(other) != turn.as_ref());
                self.running.take_if(|running| Some(&*running) == turn.as_ref());
            }
            Event::TextDelta { turn, text } => {
                assert_eq!(told.begun[&turn.or(self.running.clone()).unwrap()], text)
            }
            Event::Item { turn, item } => {
                let turn = turn.or(self.running.clone()).unwrap();
                self.requests.insert(format!("{turn}:{}", item.id), (item.text, None));
            }
            Event::ItemUpdated { turn, update } => {
                let turn = turn.or(self.running.clone()).unwrap();
                self.requests
                    .get_mut(&format!("{turn}:{}", update.id))
                    .unwrap()
                    .1
                    .get_or_insert(update.decision);
            }
            Event::SessionClosed { .. } => {
                (self.is_closed, self.running, self.waiting) = (true, None, VecDeque::new())
            }
            Event::SessionReopened => self.is_closed = false,
            _ => {}
        }
    }
}

fn race(ops: &[Op], is_resumable: [bool; 2]) {
    let (served, race) = (Served::new(), Race::default());
    served.rpc("create", json!({"session": "s"})).unwrap();
    std::thread::scope(|threads| {
        for (name, is_resumable) in ["one", "two"].into_iter().zip(is_resumable) {
            let (served, race) = (&served, &race);
            threads.spawn(move || {
                served.runtime.block_on(race.host(name, served.recorder(), is_resumable))
            });
        }
        let client = threads.spawn(|| race.client(&served, ops)).join();
        race.is_over.store(true, SeqCst);
        client.unwrap();
    });
    let (told, mut model) = (race.told.into_inner().unwrap(), Model::default());
    let mut events = served.recorder().subscribe(&session(), 0);
    while let Some(entry) = served.runtime.block_on(events.try_next()).unwrap() {
        model.apply(entry.address.seq, entry.event, &told);
    }
    assert_eq!(model.queued, told.queued);
    let state = served.runtime.block_on(served.recorder().state(&session())).unwrap();
    assert_eq!(Vec::from_iter(state.queued().map(|(id, _)| id)), Vec::from_iter(&model.waiting));
    for (request, (approves, command)) in &told.decided {
        let decision = if *approves { Decision::Approved } else { Decision::Denied };
        assert_eq!(model.requests[request], (command.clone(), Some(Some(decision))));
    }
    for (number, (request, command)) in told.ran.iter().enumerate() {
        assert_eq!(told.decided.get(request), Some(&(true, command.clone())));
        assert!(
            told.ran[..number].iter().all(|(earlier, _)| earlier != request),
            "{request} ran twice"
        );
    }
}

fn ops() -> impl Strategy<Value = Vec<Op>> {
    use Op::*;
    let steps = prop_oneof![
        5 => Just(vec![Queue]),
        5 => any::<bool>().prop_map(|approves| vec![Pause, Look, Decide(approves)]),
        5 => prop::sample::select(vec![Cancel, CancelQueued, Look, Decide(true), CloseAndReopen]).prop_map(|op| vec![op]),
    ];
    prop::collection::vec(steps, 1..30).prop_map(|steps| steps.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 0, ..ProptestConfig::with_cases(cases()) })]

    #[test]
    fn two_hosts_and_a_client_agree_with_the_model(ops in ops(), is_resumable in any::<[bool; 2]>()) {
        race(&ops, is_resumable);
    }
}

/// `TURNSEAL_SCHEDULES` sets the number of races.
fn cases() -> u32 {
    std::env::var("TURNSEAL_SCHEDULES").map_or(24, |cases| cases.parse().unwrap())
}
