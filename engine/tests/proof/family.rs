//! A password that one line names, and that the rest of its family holds bare.

use turnseal::{ImportOptions, Recorder, Redact, Rules, SessionInfo};

use crate::support::*;

const PASSWORD: &str = "vT8qLz31mKpW7xNc";

/// `parent` names a password, and its subagent `helper` says `repeated`.
async fn family(named: &str, repeated: &str) -> Site {
    let (site, mut info) = (Site::new(), SessionInfo::default());
    info.parent = Some(id("parent"));
    say(&site.open(), "parent", &format!("DB_PASSWORD={named}")).await;
    site.open().create(&id("helper"), info).await.unwrap();
    say(&site.open(), "helper", repeated).await;
    site
}

fn shown(site: &Site) -> Recorder {
    site.open().with_masking(Rules::builtin())
}

async fn leaks(site: &Site, session: &str) -> usize {
    site.open().secrets(Some(session), &Rules::builtin()).await.unwrap().rows.len()
}

#[tokio::test]
async fn no_erasure_of_the_line_that_names_a_secret_unmasks_it_elsewhere() {
    for what in
        [Redact::Records(vec![0..=0]), literal("DB_PASSWORD"), literal("=vT8qLz"), secrets()]
    {
        let (site, mut info) = (family(PASSWORD, "nothing").await, SessionInfo::default());
        info.forked_from = Some(turnseal::ForkPoint { session: id("helper"), seq: None });
        site.open().create(&id("fork"), info).await.unwrap();
        say(&site.open(), "fork", PASSWORD).await;
        site.open().redact(Some("parent"), what, &order()).await.unwrap();
        assert_eq!(
            (texts(&shown(&site), "fork").await, leaks(&site, "fork").await),
            (vec![masked(PASSWORD)], 1)
        );

        site.open().forget(&["parent"], &order()).await.unwrap();
        say(&site.open(), "parent", PASSWORD).await;
        for session in ["fork", "parent"] {
            assert_eq!(texts(&shown(&site), session).await, [masked(PASSWORD)]);
        }
        assert_eq!(site.open().redact(None, secrets(), &order()).await.unwrap().records, 2);
        assert!(!site.holds(PASSWORD));
    }
}

#[tokio::test]
async fn a_subagent_by_itself_is_searched_and_redacted_for_its_parent_s_secret() {
    let site = family(PASSWORD, PASSWORD).await;
    assert_eq!((leaks(&site, "helper").await, leaks(&site, "parent").await), (1, 1));
    assert_eq!(site.open().redact(Some("helper"), secrets(), &order()).await.unwrap().records, 1);
    assert_eq!(texts(&site.open(), "helper").await, [masked(PASSWORD)]);
}

#[tokio::test]
async fn masking_on_import_knows_a_secret_in_other_files_and_in_later_lines() {
    let (site, named) = (Site::new(), format!("DB_PASSWORD={PASSWORD}"));
    let import = async |prompts: &[&str]| {
        let mut options = ImportOptions::default();
        options.mask = Some(Rules::builtin());
        site.write(ID, &transcript(ID, prompts));
        site.open()
            .import_with(&[site.path("agent")], options, Default::default())
            .await
            .unwrap()
            .masked
    };
    site.write(FORK, &transcript(FORK, &[PASSWORD]));
    assert_eq!(import(&[&named]).await, 2);
    let mut options = ImportOptions::default();
    options.mask = Some(Rules::builtin());
    let file =
        site.write(ID, &transcript(ID, &[&format!("DB_PASSWORD={}", masked(PASSWORD)), PASSWORD]));
    assert_eq!(
        site.open().import_with(&[file], options, Default::default()).await.unwrap().masked,
        1
    );
    assert!(!site.holds(PASSWORD) && findings(&site.open(), "record-erased").await.is_empty());
}

#[tokio::test]
async fn a_weak_password_is_masked_wherever_its_family_uses_it_as_one() {
    let uses = [
        "docker login --password shopfront",
        "psql 'host=db password=shopfront'",
        "{\"password\": \"shopfront\"}",
        "sshpass -p 'shopfront' ssh db",
        "mysql -pshopfront",
        "The password is shopfront.",
        "REJfUEFTU1dPUkQ9c2hvcGZyb250Cg==",
    ];
    let others = "mkdir -p shopfront; the password for shopfront; password: shopfronts";
    let site = family("shopfront", &format!("{}\n{others}", uses.join("\n"))).await;
    let masked = texts(&shown(&site), "helper").await.remove(0);
    for (line, used) in masked.lines().zip(uses) {
        assert!(line != used && !line.contains("shopfront"), "{line}");
    }
    assert!(masked.ends_with(others), "{masked}");
    site.open().redact(None, secrets(), &order()).await.unwrap();
    assert_eq!(texts(&site.open(), "helper").await, [masked]);
}

#[tokio::test]
async fn a_short_name_that_looks_random_is_destroyed_in_no_other_family() {
    let site = family("sqlpgdb01", "try sqlpgdb01").await;
    say(&site.open(), "other", "restart sqlpgdb01").await;
    assert_eq!(site.open().redact(None, secrets(), &order()).await.unwrap().records, 2);
    site.import(&site.open(), ID, &transcript(ID, &["restart sqlpgdb01"])).await;
    for session in ["other", ID] {
        assert_eq!(texts(&shown(&site), session).await, ["restart sqlpgdb01"]);
    }
}

#[tokio::test]
async fn a_secret_is_known_with_backslashes_before_its_signs() {
    let site = family("Xk9#mP2$vL5n/q+Z8@w", r"Xk9\#mP2\$vL5n\/q+Z8@w").await;
    assert!(!texts(&shown(&site), "helper").await[0].contains("vL5n"));
}
