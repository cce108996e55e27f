//! What settings come to, without a connection.

use std::time::Duration;

use tokio_postgres::Config;
use tokio_postgres::config::{ChannelBinding, Host, SslMode, TargetSessionAttrs};

use super::Home;

impl Home {
    fn configs(&self, url: &str, variables: &str) -> Vec<Config> {
        let hosts = self.resolve(url, variables).unwrap().config.0;
        hosts.into_iter().map(|host| host.config).collect()
    }

    fn config(&self, url: &str, variables: &str) -> Config {
        self.configs(url, variables).remove(0)
    }

    fn refusal(&self, url: &str, variables: &str) -> String {
        self.resolve(url, variables).err().expect(url).to_string()
    }
}

#[test]
fn variables_fill_in_what_the_url_leaves_out() {
    let variables = "PGHOST=h PGHOSTADDR=127.0.0.2 PGPORT=7 PGDATABASE=d PGUSER=u PGPASSWORD=p
        PGOPTIONS=-cjit=off PGAPPNAME=a PGCONNECT_TIMEOUT=1 PGTARGETSESSIONATTRS=primary
        PGCHANNELBINDING=disable PGSSLMODE=require";
    let mut expected = Config::new();
    expected.host("h").hostaddr([127, 0, 0, 2].into()).port(7).dbname("d").user("u").password("p");
    expected.options("-cjit=off").application_name("a").connect_timeout(Duration::from_secs(2));
    expected.target_session_attrs(TargetSessionAttrs::ReadWrite).ssl_mode(SslMode::Require);
    expected.channel_binding(ChannelBinding::Disable).keepalives_retries(5);
    expected.keepalives_idle(Duration::from_secs(10)).tcp_user_timeout(Duration::from_millis(9));
    let url = "postgres://?keepalives_count=5&keepalives_interval=0&tcp_user_timeout=9";
    assert_eq!(Home::new().config(url, variables), expected);
}

#[test]
fn the_url_comes_before_the_service_and_that_before_variables() {
    let home = Home::new();
    home.write("own", "[a]\nport=2\nport=9\n");
    home.write("etc/pg_service.conf", "[a]\nport=9\nuser=other\n[b]\nport=3\n");
    for (url, variables, port) in [
        ("postgres://localhost:9?port=9&port=1&service=a", "", 1),
        ("postgres://localhost?service=a", "PGSERVICE=b", 2),
        ("postgres://localhost", "PGSERVICE=b", 3),
        ("postgres://localhost", "", 4),
        ("postgres://localhost?port=", "", 5432),
    ] {
        let config =
            home.config(url, &format!("PGSERVICEFILE=~/own PGPORT=4 PGUSER=u {variables}"));
        assert_eq!((config.get_ports(), config.get_user()), (&[port][..], Some("u")), "{url}");
    }
}

#[test]
#[cfg(unix)]
fn the_defaults_are_a_socket_and_the_user_s_name() {
    let home = Home::new();
    home.write(".pgpass", "localhost:5432:*:*:p");
    let (config, user) = (home.config("postgres://", ""), whoami::username().unwrap());
    assert!(matches!(config.get_hosts(), [Host::Unix(_)]));
    assert_eq!([config.get_user(), config.get_dbname()], [Some(user.as_str()); 2]);
    assert_eq!(config.get_password(), Some(&b"p"[..]));
    assert_eq!(home.config("postgres://?host=/other", "").get_password(), None);
    assert_eq!(
        home.config("postgres://?host=/other", "PGSSLMODE=require").get_ssl_mode(),
        SslMode::Disable
    );
}

#[test]
fn each_host_has_its_own_port_and_password() {
    let home = Home::new();
    home.write("passwords", "a:1:u:u:first\n127.0.0.2:5432:u:u:second\n");
    let url = "postgres://u@a:1,,c?hostaddr=127.0.0.1,127.0.0.2,&sslmode=disable";
    let configs = home.configs(url, "PGPASSFILE=~/passwords");
    let passwords: Vec<_> = configs.iter().map(Config::get_password).collect();
    assert_eq!(passwords, [Some(&b"first"[..]), Some(b"second"), None]);
    assert_eq!(configs[1].get_hosts(), [Host::Tcp("127.0.0.2".into())]);
    let given = home.config(url, "PGPASSFILE=~/passwords PGPASSWORD=given");
    assert_eq!(given.get_password(), Some(&b"given"[..]));
}

#[test]
fn tls_is_required_beyond_this_machine_unless_it_is_declined() {
    for (url, variables, mode) in [
        ("postgres://u@db.example/t", "", SslMode::Require),
        ("postgres://u@db.example/t?sslmode=prefer", "", SslMode::Require),
        ("postgres://u@db.example/t?sslmode=disable&pool=4", "", SslMode::Disable),
        ("postgres://u@localhost,db.example/t", "", SslMode::Require),
        ("postgres://u@localhost/t?hostaddr=192.0.2.1", "", SslMode::Require),
        ("postgres://u@localhost/t", "PGHOSTADDR=192.0.2.1", SslMode::Require),
        ("postgres://u@/t", "PGHOST=db.example PGSSLMODE=allow", SslMode::Require),
        ("postgres://u@127.0.0.1:5/t", "", SslMode::Disable),
        ("postgres://u@localhost/t?sslmode=verify-full", "PGSSLMODE=disable", SslMode::Require),
        ("postgres://u@localhost/t", "PGREQUIRESSL=1", SslMode::Require),
        ("postgres://u@localhost/t", "PGREQUIRESSL=1 PGSSLMODE=disable", SslMode::Disable),
        ("postgres://u@localhost/t?sslrootcert=system", "", SslMode::Require),
        ("postgres://u@localhost/t?channel_binding=require", "", SslMode::Require),
    ] {
        assert_eq!(Home::new().config(url, variables).get_ssl_mode(), mode, "{url} {variables}");
    }
}

#[test]
fn what_cannot_be_honoured_is_refused_with_its_source() {
    let home = Home::new();
    home.write("empty", "");
    for (variables, said) in [
        ("PGSSLMODE=strict", "sslmode (from PGSSLMODE) can only be disable or"),
        ("PGGSSENCMODE=require", "gssencmode (from PGGSSENCMODE)"),
        ("PGREQUIREAUTH=scram-sha-256", "require_auth (from PGREQUIREAUTH) is not supported"),
        ("PGSSLCERTMODE=require", "sslcertmode (from"),
        ("PGMINPROTOCOLVERSION=3.2", "min_protocol_version (from"),
        ("PGTARGETSESSIONATTRS=standby", "target_session_attrs (from"),
        ("PGSSLMAXPROTOCOLVERSION=TLSv1.1", "neither TLSv1.2 nor TLSv1.3"),
        ("PGSSLMODE=disable PGCHANNELBINDING=require", "but channel_binding is require"),
        ("PGSSLMODE=disable PGSSLROOTCERT=system", "but sslrootcert is system"),
        ("PGSSLROOTCERT=~/absent", "sslrootcert (from PGSSLROOTCERT) cannot be used"),
        ("PGSSLROOTCERT=~/empty", "holds no certificate"),
        ("PGSSLCERT=~/absent", "sslcert (from"),
        ("PGSSLKEY=~/empty", "needs its certificate"),
        ("PGSSLCRL=~/absent", "sslcrl (from"),
        ("PGSSLCRL=~/empty", "no revocation list"),
        ("PGSSLCRLDIR=~", "openssl rehash"),
        ("PGPORT=65536", "port (from PGPORT)"),
        ("PGPORT=1,2", "one for each host"),
        ("PGHOSTADDR=name", "no IP address"),
        ("PGHOSTADDR=::1,::1", "one address for each host"),
        ("PGCONNECT_TIMEOUT=soon", "whole number"),
        ("PGSERVICE=absent", "no service file defines"),
        ("PGSERVICE=a PGSERVICEFILE=~/absent", "the service file"),
        #[cfg(unix)]
        ("PGHOST=/run PGREQUIREPEER=postgres", "requirepeer (from"),
    ] {
        let refusal = home.refusal("postgres://u@/t", &format!("PGHOST=db.example {variables}"));
        assert!(refusal.contains(said), "{refusal}");
    }
    assert!(home.refusal("postgres://h/t?sslmod=x", "").contains("no setting sslmod"));
}

#[test]
fn no_message_shows_a_password() {
    for url in [
        "postgres://u:hunter2@h/t?sslmode=x",
        "postgres://u:hun@te?r2@h:port/t",
        "postgres://u:hun@te?r2=@h/t",
        "postgres://u:hun/ter2@h/t",
        "postgres://h/t?password=hunter2&nonsense=1",
        "postgres://h/t?password=hunte&r2=1",
        "postgres://h/t?user=me@corp&password=hunter2&pool=1",
        "postgres://h/t?sslmode=require?password=hunter2",
        "host=h password=hunter2",
    ] {
        let message = Home::new().refusal(url, "");
        assert!(!message.contains("hun") && !message.contains("r2"), "{message}");
    }
}
