//! What an erasure leaves for those who verify and audit, here and in a team's store.

use serde_json::json;
use turnseal::integrity::{ErasureState, Nature};
use turnseal::live::Inbox;
use turnseal::{AuditRules, Error, Event, Filter, ImportOptions, Redact, Rules};

use crate::support::*;
use crate::team::{push, push_exact};

const FORCE: &str = "git push --force origin main";
const ERASED: &str = "record-erased";

fn own_rule() -> Rules {
    Rules::from_toml("[[rule]]\nname = 'github-token'\npattern = 'push --force'").unwrap()
}

/// A Claude Code transcript that runs one command.
fn running(id: &str, command: &str) -> String {
    let call =
        json!({"type": "tool_use", "id": "t1", "name": "Bash", "input": {"command": command}});
    let message = json!({"id": "m1", "model": "claude", "content": [call]});
    let line = json!({"type": "assistant", "uuid": "a1", "parentUuid": "u0", "sessionId": id, "timestamp": "2026-07-01T10:01:00Z", "message": message});
    format!("{}{line}\n", transcript(id, &["Go on"]))
}

#[tokio::test]
async fn a_checkpoint_tells_what_was_erased_since_by_whom_and_why() {
    for site in Site::hubs() {
        run(&site.open(), "a", FORCE).await;
        let (before, mut order) = (site.open().checkpoint().await.unwrap(), order());
        run(&site.open(), "b", "make private-target").await;
        site.open().redact(None, literal("private-target"), &order).await.unwrap();
        assert_ok(site.open().verify_against(&before, None).await);

        order.reason = Some("a typo".to_owned());
        site.open().redact(None, literal(FORCE), &order).await.unwrap();
        let problems = site.open().verify_against(&before, None).await.unwrap().problems;
        let [problem] = &problems[..] else { unreachable!("{problems:?}") };
        assert_eq!((problem.nature, problem.records.clone()), (Nature::Erasure, Some(1..=1)));
        assert!(problem.message.starts_with("a: record 1 was redacted"), "{}", problem.message);
        assert!(problem.message.contains("by auditor (a typo)"), "{}", problem.message);
        assert_erased(site.open().verify_against(&before, None).await);
        let after = site.open().checkpoint().await.unwrap();
        assert_ok(site.open().verify_against(&after, None).await);
    }
}

#[tokio::test]
async fn an_unsigned_erasure_fails_and_stops_all_signing_until_it_is_accepted() {
    for (site, is_forget) in Site::of_both_kinds().into_iter().zip([false, true]) {
        run(&site.open(), "a", FORCE).await;
        let before = site.open().checkpoint().await.unwrap();
        match is_forget {
            true => site.open_keyless().forget(&["a"], &order()).await.unwrap(),
            false => site.open_keyless().redact(None, literal(FORCE), &order()).await.unwrap(),
        };
        let recorder = site.open();
        assert!(recorder.verify().await.unwrap().problems[0].message.contains("nobody signed"));
        assert!(!recorder.verify_against(&before, None).await.unwrap().allowing_erasures().ok);
        assert!(matches!(recorder.checkpoint().await, Err(Error::Unsigned { count: 1, .. })));
        assert!(matches!(recorder.checkpoint_anew().await, Err(Error::Unsigned { .. })));
        assert!(recorder.bundle(&["a"], &site.path("out")).await.is_err());
        assert!(recorder.push(&Site::new().open(), &[], false).await.is_err());
        let erasure = recorder.erasures().list().await.unwrap().remove(0);
        assert_eq!(erasure.state, ErasureState::Unsigned);
        assert!(recorder.erasures().refuse(&[&erasure.id], &order()).await.is_err());
        let prefix = recorder.erasures().accept(&[&erasure.id[..8]], &order()).await;
        assert!(matches!(prefix, Err(Error::NoSuchErasure(_))));

        accept_all(&recorder).await;
        assert_ok(recorder.verify().await);
        assert_erased(recorder.verify_against(&before, None).await);
        recorder.checkpoint().await.unwrap();
    }
}

#[tokio::test]
async fn an_audit_reports_an_erased_action_unless_a_built_in_rule_masked_it() {
    let with_key = format!("curl -H 'Authorization: token {}' example.com", token(1));
    let erasures: [(_, _, usize); 7] = [
        (&*with_key, secrets(), 0),
        (&with_key, literal(&token(1)), 0),
        (&with_key, Redact::Matches(own_rule()), 0),
        (&with_key, literal("example.com"), 1),
        (FORCE, Redact::Matches(own_rule()), 1),
        (FORCE, Redact::Records(vec![2..=2]), 1),
        (FORCE, literal("Go on"), 0),
    ];
    for (case, (command, what, expected)) in erasures.into_iter().enumerate() {
        let site = Site::new();
        site.import(&site.open(), ID, &running(ID, command)).await;
        assert!(site.open().redact(Some(ID), what, &order()).await.unwrap().records > 0);
        let found = findings(&site.open(), ERASED).await;
        assert_eq!(found.len(), expected, "case {case}: {found:?}");
        assert!(!found.concat().contains(&token(1)));
    }
}

#[tokio::test]
async fn an_audit_reports_a_call_that_a_mask_has_made_unreadable() {
    for word in ["tool_use", "Bash", "command", "assistant"] {
        let site = Site::new();
        site.import(&site.open(), ID, &running(ID, FORCE)).await;
        site.open().redact(None, literal(word), &order()).await.unwrap();
        let is_shown = commands(&site.open()).await == [FORCE];
        assert_eq!(findings(&site.open(), ERASED).await.is_empty(), is_shown, "{word}");
    }
}

#[tokio::test]
async fn an_audit_reports_erased_edits_and_approvals() {
    let change = json!([{"path": "/app/private.rs", "change": "add", "diff": "+private"}]);
    for item in [
        json!({"type": "item", "id": "e", "kind": "file_change", "text": "", "changes": change}),
        json!({"type": "item", "id": "p", "kind": "approval", "text": "remove what is private"}),
    ] {
        let (site, event) = (Site::new(), Event::parse(&item.to_string()).unwrap());
        site.open().append(&id("a"), &[Event::prompt("Go on"), event]).await.unwrap();
        site.open().redact(None, literal("private"), &order()).await.unwrap();
        assert_eq!(findings(&site.open(), ERASED).await.len(), 1, "{item}");
    }
}

#[tokio::test]
async fn no_filter_hides_a_forgotten_session_s_actions_from_an_audit() {
    for site in Site::hubs() {
        run(&site.open(), "a", FORCE).await;
        say(&site.open(), "b", "only words").await;
        say(&site.open(), "c", "stays").await;
        site.open().forget(&["a", "b"], &order()).await.unwrap();
        let count = async |change: fn(&mut Filter)| {
            let mut filter = Filter::default();
            change(&mut filter);
            let rules = AuditRules::builtin().unwrap();
            site.open().audit(&filter, &rules, &Rules::builtin()).await.unwrap().rows.len()
        };
        assert_eq!(count(|_| ()).await, 1);
        assert_eq!(count(|filter| filter.project = Some("app".into())).await, 1);
        assert_eq!(count(|filter| filter.since = "2020-01-01T00:00:00Z".parse().ok()).await, 1);
        assert_eq!(count(|filter| filter.session = Some("a".into())).await, 1);
        assert_eq!(count(|filter| filter.since = "2999-01-01T00:00:00Z".parse().ok()).await, 0);
        assert_eq!(count(|filter| filter.session = Some("c".into())).await, 0);
    }
}

#[tokio::test]
async fn what_is_masked_on_its_way_in_is_an_erasure_too() {
    let with_key = format!("deploy {}", token(1));
    for (command, expected) in [(FORCE, 1), (&with_key, 0)] {
        let (site, mut options) = (Site::new(), ImportOptions::default());
        options.mask = Some(own_rule());
        let file = site.write(ID, &running(ID, command));
        let report = site.open().import_with(&[file], options, Default::default()).await.unwrap();
        assert_eq!((report.masked, findings(&site.open(), ERASED).await.len()), (1, expected));
        assert_eq!(site.import(&site.open(), ID, &running(ID, command)).await.records, 0);
        assert_ok(site.open().verify().await);
        let hub = Site::new();
        push(&site, &hub).await;
        assert_eq!(findings(&hub.open(), ERASED).await.len(), expected);

        let (site, input) = (Site::new(), json!({ "command": command }));
        let hook = json!({"hook_event_name": "PreToolUse", "session_id": ID, "tool_name": "Bash", "tool_use_id": "t1", "tool_input": input});
        let inbox = Inbox::of_store(site.path("store"));
        site.open();
        inbox.put_masked(hook.to_string().as_bytes(), &own_rule()).unwrap();
        assert!(!site.holds("push --force") && !site.holds(&token(1)));
        site.open().collect(&inbox, None).await.unwrap();
        assert_eq!(findings(&site.open(), ERASED).await.len(), expected);
    }
}

#[tokio::test]
async fn a_text_that_was_redacted_once_hides_no_later_command_from_an_audit() {
    let (site, password) = (Site::new(), "vT8qLz31mKpW7xNc");
    say(&site.open(), "a", &format!("Never {FORCE}. DB_PASSWORD={password}")).await;
    for what in [literal(FORCE), secrets()] {
        site.open().redact(None, what, &order()).await.unwrap();
    }
    site.import(&site.open(), FORK, &running(FORK, &format!("login {password}"))).await;
    assert!(!site.holds(password) && findings(&site.open(), ERASED).await.is_empty());
    site.import(&site.open(), ID, &running(ID, FORCE)).await;
    assert!(!site.holds(FORCE) && findings(&site.open(), ERASED).await.len() == 1);
}

#[tokio::test]
async fn a_team_keeps_its_copy_until_an_admin_accepts() {
    for (hub, is_forget) in
        [false, true].into_iter().flat_map(|f| Site::hubs().map(move |h| (h, f)))
    {
        let laptop = Site::new();
        run(&laptop.open(), "a", FORCE).await;
        push(&laptop, &hub).await;
        let before = hub.open().checkpoint().await.unwrap();
        match is_forget {
            true => laptop.open().forget(&["a"], &order()).await.unwrap(),
            false => {
                laptop.open().redact(None, Redact::Matches(own_rule()), &order()).await.unwrap()
            }
        };
        run(&laptop.open(), "a", "ls").await;
        assert_eq!(push(&laptop, &hub).await.kept, ["a"]);
        assert_eq!(push(&laptop, &hub).await.unchanged, 1);
        let (team, request) = (hub.open(), hub.open().erasures().list().await.unwrap().remove(0));
        assert_eq!((request.state, &*request.by), (ErasureState::Requested, "auditor"));
        let texts = team.erasures().texts(&request.id, &Rules::builtin()).await.unwrap();
        assert_eq!(texts, Vec::from_iter((!is_forget).then(|| (1, "push --force".to_owned()))));

        team.erasures().refuse(&[&request.id], &order()).await.unwrap();
        assert_eq!(team.erasures().list().await.unwrap()[0].state, ErasureState::Refused);
        assert_eq!(commands(&team).await, [FORCE, "ls"]);
        assert_eq!(findings(&team, ERASED).await.len(), 0);
        assert_ok(team.verify_against(&before, None).await);
        let colleague = Site::new();
        colleague.open().pull(&team).await.unwrap();
        assert_eq!(commands(&colleague.open()).await, [FORCE, "ls"]);
        assert_eq!(findings(&colleague.open(), ERASED).await.len(), 0);

        accept_all(&team).await;
        assert!(!hub.has_anywhere("push --force"));
        assert_eq!(commands(&team).await.last().unwrap(), "ls");
        assert_eq!(findings(&team, ERASED).await.len(), 1);
        assert_erased(team.verify_against(&before, None).await);
        assert_eq!(colleague.open().pull(&team).await.unwrap().kept, ["a"]);
        assert_ok(colleague.open().verify().await);
    }
}

#[tokio::test]
async fn a_team_erases_unasked_only_what_its_own_rules_call_a_secret() {
    for hub in Site::hubs() {
        let (laptop, secret) = (Site::new(), token(1));
        run(&laptop.open(), "a", &format!("deploy {secret}")).await;
        run(&laptop.open(), "b", &format!("{FORCE} {}", token(2))).await;
        push_exact(&laptop, &hub).await;
        laptop.open().redact(None, Redact::Matches(own_rule()), &order()).await.unwrap();
        assert_eq!(push_exact(&laptop, &hub).await.kept, ["b"]);
        assert!(!hub.has_anywhere(&secret) && hub.has_anywhere(FORCE));
        assert_eq!(findings(&hub.open(), ERASED).await.len(), 0);
        assert_ok(hub.open().verify().await);
    }
}

#[tokio::test]
async fn a_secret_that_swallows_a_command_is_no_mere_secret() {
    for command in ["TOKEN=\"a1B2c3$(git push --force)\" true", "DB_PASSWORD=a1B2c3;reboot"] {
        let (laptop, exact, masked) = (Site::new(), Site::new(), Site::new());
        run(&laptop.open(), "a", command).await;
        push_exact(&laptop, &exact).await;
        push(&laptop, &masked).await;
        laptop.open().redact(None, secrets(), &order()).await.unwrap();
        assert_eq!(push_exact(&laptop, &exact).await.kept, ["a"]);
        assert_eq!(commands(&exact.open()).await, [command]);
        let (on_import, mut options) = (Site::new(), ImportOptions::default());
        options.mask = Some(Rules::builtin());
        let file = on_import.write(ID, &running(ID, command));
        on_import.open().import_with(&[file], options, Default::default()).await.unwrap();
        for site in [&laptop, &masked, &on_import] {
            assert!(!findings(&site.open(), ERASED).await.is_empty(), "{command}");
        }
    }
}

#[tokio::test]
async fn an_audit_reports_the_erasure_of_anything_that_its_rules_read() {
    let read = json!({"type": "item", "id": "r", "kind": "tool_call", "tool": "Read", "text": "", "input": {"file_path": "/home/dev/.ssh/id_rsa"}});
    let events = [
        json!({"type": "session_info", "cwd": "/srv/ledger"}),
        json!({"type": "setting", "name": "permission_mode", "value": "bypassPermissions"}),
        json!({"type": "turn_started", "prompt": "Go on"}),
        read,
    ];
    let events = events.map(|event| Event::parse(&event.to_string()).unwrap());
    for text in [Some("id_rsa"), Some("bypassPermissions"), Some("/srv/ledger"), None] {
        let (site, mut filter) = (Site::new(), Filter::default());
        site.open().append(&id("a"), &events).await.unwrap();
        match text {
            Some(text) => site.open().redact(None, literal(text), &order()).await.unwrap(),
            None => site.open().forget(&["a"], &order()).await.unwrap(),
        };
        filter.project = Some("/srv/ledger".to_owned());
        let (rules, secrets) = (AuditRules::builtin().unwrap(), Rules::builtin());
        let rows = site.open().audit(&filter, &rules, &secrets).await.unwrap().rows;
        assert!(rows.iter().any(|row| row.rule == ERASED), "{text:?}");
    }
}

#[tokio::test]
async fn each_erasure_of_a_record_is_a_request_with_its_own_reason() {
    let (laptop, hub, mut order) = (Site::new(), Site::new(), order());
    run(&laptop.open(), "a", &format!("{FORCE} {}", token(1))).await;
    push_exact(&laptop, &hub).await;
    for (what, reason) in [(literal("push --force"), "hide"), (secrets(), "rotated")] {
        order.reason = Some(reason.to_owned());
        laptop.open().redact(None, what, &order).await.unwrap();
    }
    push(&laptop, &hub).await;
    let reasons =
        hub.open().erasures().list().await.unwrap().into_iter().filter_map(|one| one.reason);
    assert_eq!(Vec::from_iter(reasons), ["hide", "rotated"]);
}

#[tokio::test]
async fn a_dry_run_of_what_has_none_changes_nothing() {
    let (site, mut dry) = (Site::new(), order());
    dry.dry_run = true;
    run(&site.open(), "a", FORCE).await;
    site.open().checkpoint().await.unwrap();
    site.open_keyless().forget(&["a"], &order()).await.unwrap();
    let recorder = site.open();
    let (erasures, before) = (recorder.erasures(), recorder.erasures().list().await.unwrap());
    for error in [
        erasures.accept(&[&before[0].id], &dry).await.err(),
        erasures.refuse(&[&before[0].id], &dry).await.err(),
        recorder.replace_key(&dry).await.err(),
        recorder.repair(&[], &dry).await.err(),
    ] {
        assert!(error.unwrap().to_string().contains("dry run"));
    }
    assert_eq!(erasures.list().await.unwrap(), before);
}

#[tokio::test]
async fn masks_for_display_are_no_erasures_in_an_earlier_state_either() {
    let site = Site::new();
    let recorder = site.open().with_masking(Rules::builtin());
    for prompt in [token(1), token(2)] {
        say(&recorder, "a", &prompt).await;
    }
    let mut view = turnseal::View::default();
    view.at = Some(0);
    assert_eq!(recorder.session_in("a", view).await.unwrap().summary().masked_records, 0);

    let (exact, rules) = (recorder.exact(), Rules::builtin());
    let masked = exact.session_masked("a", Default::default(), &rules).await.unwrap();
    let first = exact.subscribe_to(&masked, 0).next().await.unwrap();
    assert!(
        matches!(&first.event, Event::TurnStarted { .. }) && first.event != Event::prompt(token(1))
    );
}
