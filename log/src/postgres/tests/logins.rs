//! Logins to real servers, with certificates made as PostgreSQL's manual makes them.
//!
//! Unless a test says otherwise, `psql` must come to the same end with the same settings.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::time::{Duration, Instant};

use super::Home;
use crate::{IfAbsent, ScratchDatabase};

const OPENSSL: &str = "
[req]
distinguished_name = none
x509_extensions = authority
[none]
[authority]
basicConstraints = critical, CA:TRUE
[last]
basicConstraints = critical, CA:TRUE, pathlen:0
[limited]
basicConstraints = critical, CA:TRUE
nameConstraints = critical, permitted;DNS:db.test
[named]
subjectAltName = DNS:db.test, DNS:*.pool.test, IP:127.0.0.1
[within]
subjectAltName = DNS:db.test
[client]
extendedKeyUsage = clientAuth
[strange]
1.2.3.4 = critical, ASN1:NULL
[ca]
default_ca = own
[own]
database = index
new_certs_dir = .
rand_serial = yes
unique_subject = no
default_md = sha256
default_crl_days = 1
policy = any
[any]
commonName = supplied
";
const RULES: &str = "
local all all trust
hostssl all holder all cert
host all keeper all scram-sha-256
host all all all trust
";
const CHECKED: &str = "PGSSLMODE=verify-full PGSSLROOTCERT=~/root.crt";

/// A server, and the home of a user who has an authority `root` that the server trusts.
struct Site {
    home: Home,
    server: tempfile::TempDir,
}

impl Site {
    /// `None` where the tests on PostgreSQL are skipped.
    fn new() -> Option<Self> {
        ScratchDatabase::new().unwrap()?;
        let site = Self { home: Home::new(), server: tempfile::tempdir().unwrap() };
        site.home.write("openssl.cnf", OPENSSL);
        site.home.write("index", "");
        site.self_signed("root", "root");
        Some(site)
    }

    fn openssl(&self, words: &str) {
        let mut command = Command::new("openssl");
        command.args(words.split_whitespace()).current_dir(self.home.path(""));
        let output = command.env("OPENSSL_CONF", "openssl.cnf").output().unwrap();
        assert!(output.status.success(), "{words}: {output:?}");
    }

    fn self_signed(&self, file: &str, name: &str) {
        self.openssl(&format!(
            "req -new -x509 -days 365 -nodes -text -out {file}.crt -keyout {file}.key -subj /CN={name}"
        ));
    }

    fn request(&self, file: &str, name: &str) {
        self.openssl(&format!(
            "req -new -nodes -out {file}.csr -keyout {file}.key -subj /CN={name}"
        ));
    }

    /// `kind` is a section of [`OPENSSL`]. Without one, OpenSSL before 3.2 makes version 1.
    fn issue(&self, file: &str, name: &str, issuer: &str, kind: &str) {
        self.request(file, name);
        let kind = match kind {
            "" => String::new(),
            kind => format!("-extfile openssl.cnf -extensions {kind}"),
        };
        self.openssl(&format!(
            "x509 -req -in {file}.csr -text -days 365 -CA {issuer}.crt -CAkey {issuer}.key
            -CAcreateserial -out {file}.crt {kind}"
        ));
    }

    fn read(&self, file: &str) -> Vec<u8> {
        std::fs::read(self.home.path(file)).unwrap()
    }

    fn control(&self, action: &str, options: &[String]) -> bool {
        let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.ci/postgres"));
        script.arg(action).arg(self.server.path()).args(options).output().unwrap().status.success()
    }

    /// Starts the server anew with these certificates, and the first one's key.
    fn serve(&self, chain: &[&str]) {
        self.control("stop", &[]);
        let folder = self.server.path();
        let certificates = chain.iter().flat_map(|file| self.read(&format!("{file}.crt")));
        for (file, content) in [
            ("server.crt", certificates.collect()),
            ("server.key", self.read(&format!("{}.key", chain[0]))),
            ("clients.crt", self.read("root.crt")),
            ("rules", RULES.into()),
        ] {
            std::fs::write(folder.join(file), content).unwrap();
        }
        let options = [
            ("ssl_ca_file", "clients.crt"),
            ("hba_file", "rules"),
            ("unix_socket_directories", ""),
        ]
        .map(|(name, file)| format!("--{name}={}", folder.join(file).display()));
        assert!(
            self.control("start", &options),
            "{:?}",
            std::fs::read_to_string(folder.join("log"))
        );
    }

    fn port(&self) -> String {
        std::fs::read_to_string(self.server.path().join("port")).unwrap().trim().to_owned()
    }

    fn variables(&self, more: &str) -> String {
        let port = self.port();
        format!(
            "PGHOST=db.test PGHOSTADDR=127.0.0.1 PGPORT={port} PGUSER=turnseal PGDATABASE=postgres {more}"
        )
    }

    fn psql(&self, variables: &str, sql: &str) -> bool {
        let mut psql = Command::new("psql");
        psql.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        psql.envs(self.home.variables(&self.variables(variables)));
        psql.args(["-Xw", "-c", sql]).output().unwrap().status.success()
    }

    fn open(&self, variables: &str) -> Result<(), String> {
        let address = self.home.resolve("postgres://", &self.variables(variables));
        let store = address
            .and_then(|address| super::super::open(address, IfAbsent::Create, Default::default()));
        store.map(drop).map_err(|error| error.to_string())
    }

    #[track_caller]
    fn admits(&self, variables: &str) {
        assert_eq!(self.open(variables), Ok(()));
        assert!(self.psql(variables, "select"), "psql is refused");
    }

    #[track_caller]
    fn refuses(&self, variables: &str, said: &str) {
        self.refuses_alone(variables, said);
        assert!(!self.psql(variables, "select"), "psql is admitted");
    }

    #[track_caller]
    fn refuses_alone(&self, variables: &str, said: &str) {
        let refusal = self.open(variables).unwrap_err();
        assert!(refusal.contains(said) && !refusal.contains("hunter"), "{refusal}");
    }

    fn chmod(&self, file: &str, mode: u32) {
        std::fs::set_permissions(self.home.path(file), Permissions::from_mode(mode)).unwrap();
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.control("stop", &[]);
    }
}

#[test]
fn a_self_signed_certificate_is_its_own_root() {
    let Some(site) = Site::new() else { return };
    site.self_signed("own", "db.test");
    site.self_signed("twin", "db.test");
    site.serve(&["own"]);
    let trusting = "PGSSLMODE=verify-full PGSSLROOTCERT=~/own.crt";
    site.admits(trusting);
    site.admits(&format!("{trusting} PGSSLMAXPROTOCOLVERSION=TLSv1.2 PGSSLSNI=0"));
    site.refuses(&format!("{trusting} PGHOST=other.test"), "is not for other.test");
    site.refuses("PGSSLMODE=verify-full PGSSLROOTCERT=~/twin.crt", "is not trusted");
    site.refuses("PGSSLMODE=verify-full", "is not trusted");

    // libpq checks less in these modes.
    site.refuses_alone("PGSSLMODE=require", "is not trusted");
    site.refuses_alone(&format!("{trusting} PGSSLMODE=verify-ca PGHOST=other.test"), "is not for");
    site.refuses_alone("PGSSLROOTCERT=~/twin.crt", "is not trusted");

    site.home.write(".postgresql/root.crt", site.read("own.crt"));
    site.admits("PGSSLMODE=verify-full");
    site.refuses_alone("PGSSLROOTCERT=system", "is not trusted");
}

#[test]
fn a_chain_leads_to_the_root() {
    let Some(site) = Site::new() else { return };
    site.issue("direct", "db.test", "root", "");
    site.serve(&["direct"]);
    site.admits(CHECKED);
    site.admits(&format!("{CHECKED} PGSSLMAXPROTOCOLVERSION=TLSv1.2"));
    site.refuses(&format!("{CHECKED} PGHOST=127.0.0.1"), "is not for 127.0.0.1");
    site.self_signed("twin", "root");
    site.refuses(&format!("{CHECKED} PGSSLROOTCERT=~/twin.crt"), "is not trusted");

    site.issue("middle", "middle", "root", "last");
    site.issue("leaf", "127.0.0.1", "middle", "");
    site.serve(&["leaf", "middle", "root"]);
    site.admits(&format!("{CHECKED} PGHOST=127.0.0.1"));
    site.refuses(&format!("{CHECKED} PGSSLROOTCERT=~/twin.crt PGHOST=127.0.0.1"), "is not trusted");
    site.serve(&["leaf"]);
    site.refuses(&format!("{CHECKED} PGHOST=127.0.0.1"), "is not trusted");
    site.home.write("both.crt", [site.read("root.crt"), site.read("middle.crt")].concat());
    site.admits(&format!("{CHECKED} PGSSLROOTCERT=~/both.crt PGHOST=127.0.0.1"));
}

#[test]
fn elliptic_keys_serve_as_well() {
    let Some(site) = Site::new() else { return };
    let new = "req -new -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256";
    site.openssl(&format!("{new} -out root.crt -keyout root.key -subj /CN=root"));
    for (name, kind) in [("leaf", "named"), ("holder", "client")] {
        site.openssl(&format!(
            "{new} -out {name}.crt -keyout {name}.key -subj /CN={name} -extensions {kind}
            -CA root.crt -CAkey root.key"
        ));
    }
    site.serve(&["leaf"]);
    assert!(site.psql("", "create role holder login superuser"));
    site.admits(&format!("{CHECKED} PGUSER=holder PGSSLCERT=~/holder.crt PGSSLKEY=~/holder.key"));
}

#[test]
fn alternative_names_come_before_the_common_name() {
    let Some(site) = Site::new() else { return };
    site.issue("leaf", "common.test", "root", "named");
    site.serve(&["leaf"]);
    for host in ["db.test", "a.pool.test", "127.0.0.1"] {
        site.admits(&format!("{CHECKED} PGHOST={host}"));
    }
    for host in ["common.test", "a.b.pool.test", "127.0.0.2"] {
        site.refuses(&format!("{CHECKED} PGHOST={host}"), "is not for");
    }
}

#[test]
fn a_chain_that_breaks_a_rule_is_refused() {
    let Some(site) = Site::new() else { return };
    for (file, issuer, kind) in [
        ("plain", "root", ""),
        ("last", "root", "last"),
        ("beyond", "last", "authority"),
        ("limited", "root", "limited"),
    ] {
        site.issue(file, file, issuer, kind);
    }
    for (above, host, kind, said) in [
        (&["plain"][..], "db.test", "", "may not sign"),
        (&["beyond", "last"], "db.test", "", "may not sign"),
        (&["limited"], "other.test", "", "limits names"),
        (&["limited"], "a.pool.test", "named", "NameConstraint"),
        (&["root"], "db.test", "client", "not meant for servers"),
        (&["root"], "db.test", "strange", "critical extension"),
    ] {
        site.issue("leaf", host, above[0], kind);
        site.serve(&[&["leaf"], above].concat());
        site.refuses(&format!("{CHECKED} PGHOST={host}"), said);
    }
    site.issue("leaf", "db.test", "limited", "within");
    site.serve(&["leaf", "limited"]);
    site.admits(CHECKED);
}

#[test]
fn a_certificate_out_of_its_time_is_refused() {
    let Some(site) = Site::new() else { return };
    site.request("leaf", "db.test");
    for (signer, year, root, said) in [
        ("-cert root.crt -keyfile root.key", 2020, "root", "has expired"),
        ("-cert root.crt -keyfile root.key", 2120, "root", "is not valid yet"),
        ("-selfsign -keyfile leaf.key -extensions authority", 2020, "leaf", "has expired"),
    ] {
        site.openssl(&format!(
            "ca -batch {signer} -in leaf.csr -out leaf.crt
            -startdate {year}0101000000Z -enddate {year}0201000000Z"
        ));
        site.serve(&["leaf"]);
        site.refuses(&format!("{CHECKED} PGSSLROOTCERT=~/{root}.crt"), said);
    }
    site.issue("under", "db.test", "leaf", "within");
    site.serve(&["under"]);
    site.refuses(&format!("{CHECKED} PGSSLROOTCERT=~/leaf.crt"), "has expired");
}

#[test]
fn a_revoked_certificate_is_refused() {
    let Some(site) = Site::new() else { return };
    site.issue("leaf", "db.test", "root", "");
    site.self_signed("twin", "root");
    site.serve(&["leaf"]);
    let root = "ca -cert root.crt -keyfile root.key";
    site.openssl(&format!("{root} -gencrl -out before.crl"));
    site.openssl(&format!(
        "{root} -gencrl -out old.crl -crl_lastupdate 200101000000Z -crl_nextupdate 200201000000Z"
    ));
    site.openssl("ca -cert twin.crt -keyfile twin.key -gencrl -out twin.crl");
    site.openssl(&format!("{root} -revoke leaf.crt"));
    site.openssl(&format!("{root} -gencrl -out after.crl"));
    site.admits(&format!("{CHECKED} PGSSLCRL=~/before.crl"));
    site.refuses(&format!("{CHECKED} PGSSLCRL=~/after.crl"), "is revoked");
    site.refuses(&format!("{CHECKED} PGSSLCRL=~/old.crl"), "no current, complete revocation list");
    site.refuses(&format!("{CHECKED} PGSSLCRL=~/twin.crl"), "no current, complete revocation list");

    site.home.write("lists/after.crl", site.read("after.crl"));
    site.openssl("rehash lists");
    site.refuses(&format!("{CHECKED} PGSSLCRLDIR=~/lists"), "is revoked");
    site.home.write(".postgresql/root.crl", site.read("after.crl"));
    site.refuses(CHECKED, "is revoked");
}

#[test]
fn a_client_logs_in_with_its_certificate() {
    let Some(site) = Site::new() else { return };
    site.issue("leaf", "db.test", "root", "");
    site.issue("middle", "middle", "root", "authority");
    site.issue("holder", "holder", "middle", "");
    site.home.write("chain.crt", [site.read("holder.crt"), site.read("middle.crt")].concat());
    site.serve(&["leaf"]);
    assert!(site.psql("", "create role holder login superuser"));
    let holder = format!("{CHECKED} PGUSER=holder");
    let with = |key: &str| format!("{holder} PGSSLCERT=~/chain.crt PGSSLKEY=~/{key}");
    site.refuses(&holder, "requires a valid client certificate");
    site.admits(&with("holder.key"));
    site.refuses(&with("leaf.key"), "is not the key of");
    site.openssl("pkey -in holder.key -outform DER -out holder.der");
    site.admits(&with("holder.der"));
    site.openssl("pkey -in holder.key -aes128 -passout pass:hunter2 -out locked.key");
    site.refuses_alone(&with("locked.key"), "encrypted keys are not supported");

    site.home.write(".postgresql/postgresql.crt", site.read("chain.crt"));
    site.refuses(&holder, "needs its key");
    site.home.write(".postgresql/postgresql.key", site.read("holder.key"));
    site.admits(&holder);
    site.refuses_alone(&format!("{holder} PGSSLCERTMODE=disable"), "valid client certificate");
    site.chmod(".postgresql/postgresql.key", 0o644);
    site.refuses(&holder, "chmod 600");
}

#[test]
fn a_password_comes_from_a_private_file_or_a_service() {
    let Some(site) = Site::new() else { return };
    site.issue("leaf", "db.test", "root", "");
    site.serve(&["leaf"]);
    assert!(site.psql("", r"create role keeper login superuser password 'hunter:2\'"));
    site.refuses("PGUSER=keeper", "password missing");
    site.home.write(".pgpass", format!(r"db.test:{}:*:keeper:hunter\:2\\", site.port()));
    site.admits("PGUSER=keeper");
    site.admits(&format!("{CHECKED} PGUSER=keeper PGCHANNELBINDING=require"));
    site.refuses(&format!("{CHECKED} PGCHANNELBINDING=require"), "channel binding");
    site.refuses("PGUSER=keeper PGPASSWORD=hunter3", "authentication failed");
    site.chmod(".pgpass", 0o640);
    site.refuses("PGUSER=keeper", "chmod 600");
    site.admits("");

    site.home.write(".pg_service.conf", "[team]\nuser=keeper\npassword=hunter:2\\\n");
    site.admits("PGSERVICE=team PGUSER=nobody PGPASSWORD=hunter3");
}

#[test]
fn hosts_are_tried_in_turn_and_within_the_time_limit() {
    let Some(site) = Site::new() else { return };
    site.serve(&["root"]);
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (silent, port) = (listener.local_addr().unwrap().port(), site.port());
    let began = Instant::now();
    site.refuses(&format!("PGPORT={silent} PGCONNECT_TIMEOUT=2"), "connect_timeout");
    assert!(began.elapsed() < Duration::from_secs(30));
    site.admits(&format!(
        "PGHOST=a,b PGHOSTADDR=127.0.0.1,127.0.0.1 PGPORT={silent},{port} PGCONNECT_TIMEOUT=4"
    ));
    site.refuses(
        "PGOPTIONS=-cdefault_transaction_read_only=on PGTARGETSESSIONATTRS=read-write",
        "does not allow writes",
    );
    site.admits(&format!("PGHOST={} PGHOSTADDR= PGSSLMODE=require", site.server.path().display()));
}
