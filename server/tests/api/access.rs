//! Who gets an answer.

use turnseal::Recorder;
use turnseal_server::{Access, Error, Server, Settings, openapi};

use crate::support::{Served, TOKEN, turn};

#[test]
fn no_route_gives_data_without_the_token_or_to_a_foreign_host_or_origin() {
    let served = Served::new();
    served.append("0", turn("confidential"));
    let bearer = format!("Bearer {TOKEN}");
    let own = ("Authorization", bearer.as_str());
    let cases: [(&[_], _); 8] = [
        (&[], 401),
        (&[("Authorization", &bearer[..bearer.len() - 1])], 401),
        (&[("Cookie", "token=sixteen-or-more-characters")], 401),
        (&[own, ("Host", "other.example")], 403),
        (&[own, ("Host", "localhost.other.example")], 403),
        (&[own, ("Origin", "https://other.example")], 403),
        (&[own, ("Origin", "http://127.0.0.1:1")], 403),
        (&[own, ("Origin", "null")], 403),
    ];
    for (path, methods) in openapi()["paths"].as_object().unwrap() {
        let parts = path.split('/').map(|part| if part.starts_with('{') { "0" } else { part });
        let path = Vec::from_iter(parts).join("/");
        for method in methods.as_object().unwrap().keys() {
            let is_open = |status| path == "/healthz" && status == 401;
            for (headers, status) in cases.into_iter().filter(|(_, status)| !is_open(*status)) {
                let mut response =
                    served.send(&path, headers, if method == "post" { "[]" } else { "" });
                assert_eq!(response.status(), status, "{method} {path} {headers:?}");
                assert!(!response.body_mut().read_to_string().unwrap().contains("confidential"));
            }
        }
    }
    let origin = format!("http://{}", served.address);
    assert_eq!(served.send("/api/sessions", &[own, ("Origin", &origin)], "").status(), 200);
    assert_eq!(served.send("/api/sessions", &[own, ("Host", "localhost:9")], "").status(), 200);
}

#[test]
fn the_page_holds_no_data_and_its_policy_admits_only_itself() {
    let served = Served::new();
    served.append("s", turn("confidential"));
    let mut page = served.send("/", &[], "");
    let policy = page.headers()["content-security-policy"].to_str().unwrap();
    assert!(
        policy.starts_with("default-src 'none'; script-src 'sha256-") && !policy.contains("unsafe")
    );
    let text = page.body_mut().read_to_string().unwrap();
    assert!(!text.contains("confidential") && !text.contains(TOKEN) && !text.contains("https://"));
    assert_eq!(served.send("/", &[("Host", "other.example")], "").status(), 403);
}

#[test]
fn behind_a_proxy_its_origin_is_admitted_and_no_file_is_read() {
    let served = Served::behind(Some("https://Seal.example/"));
    let proxied = [("Host", "seal.example"), ("Origin", "https://seal.example")];
    assert_eq!(served.call("/api/sessions", &proxied, "").0, 200);
    assert_eq!(
        served.call("/api/sessions", &[proxied[0], ("Origin", "http://seal.example")], "").0,
        403
    );
    assert_eq!(served.call("/api/blame?file=/a", &proxied, "").0, 403);
}

#[tokio::test]
async fn it_does_not_start_exposed_or_with_a_weak_token() {
    let refusal = async |listen: &str, token: Option<&str>, url: Option<&str>| {
        let mut access = Access::new(listen.parse().unwrap());
        (access.token, access.public_url) = (token.map(Into::into), url.map(Into::into));
        Server::bind(Recorder::in_memory().unwrap(), Settings::builtin().unwrap(), access)
            .await
            .err()
    };
    assert!(matches!(refusal("0.0.0.0:0", None, None).await, Some(Error::Exposed(_))));
    assert!(matches!(refusal("127.0.0.1:0", Some("short"), None).await, Some(Error::Token)));
    assert!(matches!(
        refusal("127.0.0.1:0", None, Some("http://a.example")).await,
        Some(Error::PublicUrl)
    ));
}
