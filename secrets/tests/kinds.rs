//! What the built-in rules take for a secret, and what they do not.
//!
//! In the lists, `‹a36›` is 36 drawn letters and digits, `‹h…›` hexadecimal, `‹u…›` capitals and `‹d…›`
//! digits. `«` and `»` enclose the secret where it is not the whole text.
#![allow(clippy::unwrap_used)]

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use sha2::{Digest, Sha256};
use turnseal_core::{Event, Record, Timestamp};
use turnseal_secrets::{Finder, Rules, Scanner};

/// Each rule, and the forms of its keys.
const KEYS: &str = "
    anthropic-key sk-ant-api03-‹a95›
    openrouter-key sk-or-v1-‹h64›
    openai-key sk-‹a48› sk-svcacct-‹a120›
    google-key AIza‹a35› AQ.Ab‹a48› GOCSPX-‹a28› ya29.‹a90› 1//0‹a99›
    bedrock-key ABSK‹a128› bedrock-api-key-‹a228›
    huggingface-token hf_‹a34› api_org_‹a34›
    groq-key gsk_‹a52›
    xai-key xai-‹a80›
    perplexity-key pplx-‹a48›
    replicate-token r8_‹a37›
    nvidia-key nvapi-‹a64›
    langsmith-key lsv2_pt_‹h32›_‹h10›
    pinecone-key pcsk_‹a6›_‹a63›
    tavily-key tvly-dev-‹a32›
    aws-access-key AKIA‹u16› A3T‹u17›
    azure-secret ‹a3›8Q~‹a34›
    alibaba-key LTAI‹a20›
    clickhouse-key 4b1d‹a38›
    cloudflare-key v1.0-‹h24›-‹h146›
    databricks-token dapi‹h32› dapi‹h32›-2
    defined-networking-key dnkey-‹u26›-‹u52›
    digitalocean-token dop_v1_‹h64›
    fly-token fm2_‹a120› fo1_‹a43›
    heroku-key HRKU-AA‹a58›
    netlify-token nfp_‹a36›
    openshift-token sha256~‹a43›
    planetscale-token pscale_pw_‹a43›
    scalingo-token tk-us-‹a48›
    supabase-key sbp_‹h40›
    tailscale-key tskey-auth-‹a12›-‹a32›
    yandex-key AQVN‹a36›
    1password-token ops_eyJ‹a260› A3-‹u6›-‹u6›-‹u5›-‹u5›-‹u5›-‹u5›
    doppler-token dp.pt.‹a43› dp.st.prd.‹a43›
    harness-key pat.‹a22›.‹h24›.‹a20›
    infracost-key ico-‹a32›
    octopus-key API-‹u26›
    prefect-key pnu_‹a36›
    pulumi-token pul-‹h40›
    settlemint-token sm_pat_‹a16›
    terraform-token ‹a14›.atlasv1.‹a67›
    vault-token hvs.‹a95›
    github-token ghs_‹a36› github_pat_‹a22›_‹a59›
    gitlab-token glpat-‹a27›.01‹h7› glcbt-64_‹a20› glimt-‹a25› GR1348941‹a20›
    atlassian-token ATATT3‹a186›
    artifactory-key AKCp‹a69› cmVmd‹a59›
    clojars-token CLOJARS_‹h60›
    docker-token dckr_pat_‹a27›
    npm-token npm_‹a36›
    pypi-token pypi-Ag‹a150›
    rubygems-key rubygems_‹h48›
    sonar-token squ_‹h40›
    sourcegraph-token sgp_‹h40› sgp_local_‹h40›
    dynatrace-token dt0c01.‹u24›.‹u64›
    grafana-token glsa_‹a32›_‹h8› glc_‹a90›= eyJrIjoi‹a90›
    new-relic-key NRAK-‹u27›
    sentry-token sntryu_‹h64› sntrys_‹a120›=_‹a43›
    slack-token xoxc-‹d11›-‹d12›-‹h64› xapp-1-‹u11›-‹d13›-‹h64› xoxd-‹a30›%2B‹a30›
    brevo-key xkeysib-‹h64›-‹a16›
    facebook-token EAAM‹a150›
    mailchimp-key ‹h32›-us14 ‹h32›-us6
    sendgrid-key SG.‹a22›.‹a43›
    telegram-token ‹d10›:AA‹a33›
    twilio-key SK‹h32›
    stripe-key sk_test_‹a24› rk_prod_‹a30› whsec_‹a32›
    duffel-token duffel_live_‹a43›
    easypost-key EZAK‹a54›
    flutterwave-key FLWSECK_TEST-‹h32›-X
    plaid-token access-production-‹h8›-‹h4›-‹h4›-‹h4›-‹h12›
    shippo-token shippo_live_‹h40›
    shopify-token shpat_‹h32›
    square-token sq0atp-‹a22› EAAA‹a60›
    adobe-secret p8e-‹a32›
    airtable-token pat‹a14›.‹h64›
    authress-key sc_‹a12›.‹a4›.acc_‹a12›.‹a64›
    figma-token figd_‹a40›
    frameio-token fio-u-‹a64›
    intra42-secret s-s4t2ud-‹h64›
    linear-key lin_api_‹a40›
    maxmind-key ‹a6›_‹a29›_mmk
    notion-token ntn_‹d11›‹a35›
    postman-key PMAK-‹h24›-‹h34›
    readme-key rdme_‹h70›
    typeform-token tfp_‹a59›
    jwt eyJ‹a17›.eyJ‹a40›.‹a43›
    private-key AGE-SECRET-KEY-1‹u58›";

/// A rule and a text on each line, in which `⏎` is a line break.
const SURROUNDED: &str = r#"
    aws-secret-key Access key ID,Secret access key⏎AKIA‹u16›,«‹a40›»
    azure-key https://a.blob.core.windows.net/c?sp=rw&sig=«‹a20›%2B‹a22›%3D»&sv=1
    azure-key AccountName=a;AccountKey=«‹a86›==»;
    slack-webhook https://hooks.slack.com/triggers/«T‹u8›/‹d13›/‹h32›»
    discord-webhook https://discord.com/api/webhooks/‹d18›/«‹a68›»
    teams-webhook https://a.webhook.office.com/webhookb2/b/IncomingWebhook/«‹h32›/‹h36›»
    url-password postgres://ledger:«ledger»@db.acme.io/main
    connection-string Server=db;User Id=sa;Password=«correcthorse»;Encrypt=true
    connection-string psql "host=db user=app password=«correcthorse» dbname=app"
    connection-string sql.Open("mysql", "app:«‹a12›»@tcp(db:3306)/app")
    connection-string jdbc:oracle:thin:app/«‹a12›»@db:1521/app
    cookie Cookie: theme=dark; sessionid=«‹a32›»; lang=en; remember_me=«‹a20›»
    cookie < set-cookie: connect.sid=«‹a40›»; Path=/; HttpOnly
    cookie curl -b _gitlab_session=«‹h32›» localhost
    password-option curl -X POST \⏎  -su app:«‹a12›» https://acme.io
    password-option tool --password «'two w0rds'» --verbose
    password-option tool --db-password=«hunter2»
    password-option tool --client-secret «‹a24›»
    password-option openssl rsa -passin pass:«‹a12›» -in a.pem
    password-option keytool -list -storepass «‹a12›»
    password-option sshpass -p «correcthorse» ssh dev@acme.io
    password-option mysql -u root -p«Summer2024!» app
    password-option docker login -u dev -p «‹a20›» acme.io
    password-option mongosh -u app -p «‹a12›»
    password-option redis-cli -h cache -a «‹a12›» ping
    password-option sqlcmd -U sa -P «"Summer2024!"»
    password-option ldapsearch -D cn=app -w «‹a12›»
    password-option htpasswd -bc .htpasswd ada «‹a12›»
    password-option gh secret set DEPLOY --body «"‹a20›"»
    password-option ENV DB_PASSWORD «‹a12›»
    password-option ConvertTo-SecureString «"‹a12›"» -AsPlainText
    password-option aws configure set aws_secret_access_key «‹a40›»
    password-option echo '«Summer2024!»' | sudo -S apt update
    password-option echo «‹a20›» | docker login -u dev --password-stdin
    password-option echo 'ada:«Summer2024!»' | sudo chpasswd
    sql-password psql -c "ALTER USER app WITH ENCRYPTED PASSWORD '«correcthorse»'"
    sql-password create user 'app'@'%' identified by '«‹a12›»';
    netrc-password machine acme.io login ada password «‹a6›7‹a6›»
    pgpass-password $ cat .pgpass⏎db.acme.io:5432:*:app:«‹a20›»⏎
    docker-auth {"auths": {"acme.io": {"auth": "«‹a40›»"}}}
    kubernetes-secret kind: Secret⏎metadata:⏎  name: db⏎data:⏎  username: ‹a8›⏎  dsn: «‹a24›»⏎type: Opaque
    kubernetes-secret data:⏎  a: «‹a24›»⏎  b: «‹a22›==»⏎kind: Secret
    xml-password <server><password>«correcthorse»</password></server>
    xml-password <add key="ClearTextPassword" value="«‹a16›»" />
    stated-secret The password is «‹a8›7‹a8›».
    authorization-header Authorization: «‹a32›»
    env-assignment Root Token: «s.‹a24›»
    env-assignment /me?access_token=«‹d15›|‹a27›»&a=1
    env-assignment API key: «‹a32›»
    env-assignment datadog: «‹h40›»
    env-assignment algoliaKey = "«‹h32›»"
    env-assignment SONAR_LOGIN=«‹h40›»
    env-assignment DEPLOY_TOKEN ?= «‹a32›»
    env-assignment lob_key = "«test_‹h35›»"
    env-assignment PASSWORD="«+‹a15›»"
    env-assignment sh -c "export PASSWORD="«‹a15›»""
    env-assignment DB_PASSWORD=«Secret2024!»
    env-assignment DB_PASSWORD=«prod_password_2024»"#;

const HARMLESS: &str = r#"
    API_KEY=$OPENAI_API_KEY
    TOKEN=${{ secrets.TOKEN }}
    PASSWORD=⏎NEXT=value123
    API_KEY=your-key-here
    API_KEY=<paste it>
    GH_TOKEN="github_pat_xxxx"
    ghp_xxxxxxxxxxxx‹a1›xxxxxxxxxxxxxxxxxxxxxxx
    ghp_‹a2›0123456789abcdefghijklmnopqrstuvwxyz
    sk-ant-‹a1›-your-real-key-goes-right-here
    AKIA‹u9›EXAMPLE
    AKIA‹u1›000000000000000
    AccountKey=Eby8vdM02xNO‹a74›==
    sk_test_4eC39HqLyjWD‹a12›
    Authorization: Basic dXNlcjpwYXNzd29yZA==
    Authorization: Bearer test-access-token-12345
    -----BEGIN RSA PRIVATE KEY-----⏎MIIE‹a14›...⏎-----END RSA PRIVATE KEY-----
    SOURCE_TOKEN=TOPSECRET
    DB_PASSWORD=secret123
    POSTGRES_PASSWORD=postgres
    SECRET_KEY=dev-only-secret-not-for-production
    Login{BearerToken: "my-bearer", Password: "wrong-one"}
    const password = "helper-secret"
    https://user:password@host
    postgres://ledger:ledger@localhost/ledger
    mssql://scott:tiger@db.acme.io
    http://localhost:8080/a@b
    args := []string{"Use API_KEY=" + value2},
    assert.Contains(t, out, "password="+wanted2Value)
    read('Password:', stored2.password)
    a `Username:`/`Password:` prompt, and 1 more thing: see `sync`
    password = input("Password1: ")
    let token = self.next_token2();
    SECRET_KEY=os.environ['SECRET1']
    password = hashed_password2
    password: settings.oauth2.value
    password: string;
    password: Base64String,
    Secret: Sealed2Box{1}
    connect(host=host, user=name, password=given)
    echo "${pwd:0:$((n+1))}"
    _authToken=\s*([a-f0-9]{36})
    sort_key = 'created_at1'
    cache_key = "‹a32›"
    nextPageToken: "‹a32›"
    "sessionKey": "agent:main:‹h8›-‹h4›-‹h4›-‹h4›-‹h12›"
    discord_client_id = "‹d18›"
    MAX_TOKEN=12345678
    SSH_KEY_PATH=keys/id_ed25519
    PWD=/home/dev/app1
    PASSWORD_MIN_LEN=123456
    monkey=banana12345
    {"password": "Password is required!"}
    task-implementation0123456789abcdef
    if line == "-----BEGIN PRIVATE KEY-----" then
    ‹a40›-sk-‹a40›_AIza‹a40›
    ‹a40›/EAAA‹a60›+‹a9›/SK‹h32›/‹a9›
    commit 4b1d‹h36›
    return s.handleIncomingRequests12()
    Use the --password option, or --password PASSWORD.
    docker login -u dev --password-stdin
    sshpass -p "$PASS" ssh dev@acme.io
    mysql -u root -p ledger2
    docker run --name mysql -p3306:3306 mysql
    ALTER USER app PASSWORD '<new password>'
    arn:aws:logs:*:*:log-group:ledger2
    Cookie: theme=‹a20›; sessionid=abc
    kind: ConfigMap⏎data:⏎  a: ‹a24›
    The token is base64-encoded."#;

fn lines(list: &str) -> impl Iterator<Item = &str> {
    list.lines().skip(1).map(str::trim_start)
}

/// The text with its gaps filled.
fn filled(form: &str) -> String {
    let mut parts = form.split('‹');
    let mut text = parts.next().unwrap().to_owned();
    for part in parts {
        let (gap, rest) = part.split_once('›').unwrap();
        let alphabet: Vec<char> = match &gap[..1] {
            "a" => ('a'..='z').chain('A'..='Z').chain('0'..='9').collect(),
            "h" => ('a'..='f').chain('0'..='9').collect(),
            "u" => ('A'..='Z').collect(),
            _ => ('0'..='9').collect(),
        };
        for _ in 0..gap[1..].parse().unwrap() {
            text.push(alphabet[usize::from(Sha256::digest(&text)[0]) % alphabet.len()]);
        }
        text += rest;
    }
    text.replace('⏎', "\n")
}

fn finds(text: &str) -> Vec<(String, String)> {
    let rules = Rules::builtin();
    let mut scanner = Scanner::new(vec![Finder::Rules(&rules)]);
    scanner.feed(0, &Record::event(Timestamp::default(), &Event::prompt(text)));
    let finds = scanner.finish().finds.into_iter();
    finds.map(|find| (find.rule, String::from_utf8(find.text).unwrap())).collect()
}

#[test]
fn a_key_is_found_whole_by_its_form() {
    let mut wrong = Vec::new();
    for (rule, forms) in lines(KEYS).map(|line| line.split_once(' ').unwrap()) {
        for key in forms.split(' ').map(filled) {
            for text in [format!("here is {key}, ok"), format!("('{key}')"), format!("a\n{key}")] {
                let found = finds(&text);
                wrong.extend((found != [(rule.into(), key.clone())]).then_some((text, found)));
            }
        }
    }
    assert_eq!(wrong, []);
}

#[test]
fn a_secret_is_found_by_its_surroundings() {
    let mut wrong = Vec::new();
    for (rule, form) in lines(SURROUNDED).map(|line| line.split_once(' ').unwrap()) {
        let text = filled(form);
        let secrets = text.split(['«', '»']).skip(1).step_by(2);
        let wanted = Vec::from_iter(secrets.map(|secret| secret.trim_matches(['"', '\''])));
        let mut found = finds(&text.replace(['«', '»'], ""));
        found.retain(|(name, _)| name != "aws-access-key");
        if !found
            .iter()
            .map(|(name, text)| (&**name, &**text))
            .eq(wanted.iter().map(|s| (rule, *s)))
        {
            wrong.push((form, found));
        }
    }
    assert_eq!(wrong, []);
}

#[test]
fn every_rule_has_an_example() {
    let has_example =
        |name: &&str| lines(KEYS).chain(lines(SURROUNDED)).any(|line| line.starts_with(name));
    assert_eq!(Vec::from_iter(Rules::builtin().names().filter(|name| !has_example(name))), [""; 0]);
}

#[test]
fn code_placeholders_test_values_and_examples_raise_no_alarm() {
    let found = lines(HARMLESS).map(|form| (form, finds(&filled(form))));
    assert_eq!(Vec::from_iter(found.filter(|(_, finds)| !finds.is_empty())), []);
}

#[test]
fn base64_and_claims_are_judged_by_what_they_say() {
    let rules = |text: String| Vec::from_iter(finds(&text).into_iter().map(|(rule, _)| rule));
    let pem = |label| STANDARD.encode(filled(&format!("-----BEGIN {label}-----⏎‹a64›⏎‹a64›")));
    assert_eq!(rules(format!("client-key-data: {}", pem("EC PRIVATE KEY"))), ["private-key"]);
    assert_eq!(rules(format!("client-certificate-data: {}", pem("CERTIFICATE"))), [""; 0]);

    let jwt = |subject| {
        let parts = [r#"{"alg":"HS256"}"#.to_owned(), format!(r#"{{"sub":"{subject}"}}"#)];
        filled(&(parts.map(|part| URL_SAFE_NO_PAD.encode(part)).join(".") + ".‹a43›"))
    };
    assert_eq!(rules(jwt("ada")), ["jwt"]);
    assert_eq!(rules(STANDARD.encode(jwt("ada"))), ["jwt"]);
    assert_eq!(rules(jwt("1234567890")), [""; 0]);
}
