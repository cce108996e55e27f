//! Rules for keys and tokens that are recognised by their own form, such as a prefix.
//!
//! Issuers lengthen their keys, and a mask must cover the whole key. So a length is a minimum,
//! unless the prefix is too common to identify a key alone.

use super::{Builtin, Check, Form, rule};
use crate::anchor::Anchor::{Prefix, Shape, Text};

const fn key(name: &'static str, prefixes: &'static [&'static str], rest: &'static str) -> Builtin {
    Builtin { name, form: Form::Prefixed(prefixes, rest), check: Check::Apart }
}

/// For a prefix so long that it identifies a key even in the middle of a word.
const fn unmistakable(rule: Builtin) -> Builtin {
    Builtin { check: Check::Anywhere, ..rule }
}

/// For a prefix that also occurs by chance in hashes and base64.
const fn ambiguous(rule: Builtin) -> Builtin {
    Builtin { check: Check::Alone, ..rule }
}

pub(super) const RULES: &[Builtin] = &[
    // Models
    unmistakable(key("anthropic-key", &["sk-ant-"], r"[\w-]{20,}")),
    unmistakable(key("openrouter-key", &["sk-or-v1-"], "[[:alnum:]]{32,}")),
    key("openai-key", &["sk-"], r"(?:(?:proj|svcacct|admin|None)-[\w-]{20,}|[[:alnum:]]{20,})"),
    key("google-key", &["AIza", "AQ.Ab"], r"[\w-]{30,}"),
    key("google-key", &["GOCSPX-"], r"[\w-]{20,}"),
    key("google-key", &["ya29."], r"[\w.-]{30,}"),
    ambiguous(key("google-key", &["1//0"], r"[\w-]{40,}")),
    ambiguous(key("bedrock-key", &["ABSK"], "[[:alnum:]+/]{100,}={0,2}")),
    key("bedrock-key", &["bedrock-api-key-"], "[[:alnum:]+/]{28,}={0,2}"),
    key("huggingface-token", &["hf_", "api_org_"], "[[:alnum:]]{30,}"),
    key("groq-key", &["gsk_"], "[[:alnum:]]{40,}"),
    key("xai-key", &["xai-"], "[[:alnum:]]{40,}"),
    key("perplexity-key", &["pplx-"], "[[:alnum:]]{40,}"),
    key("replicate-token", &["r8_"], "[[:alnum:]]{37,}"),
    key("nvidia-key", &["nvapi-"], r"[\w-]{60,}"),
    key("langsmith-key", &["lsv2_pt_", "lsv2_sk_"], r"[[:xdigit:]]{32}\w*"),
    key("pinecone-key", &["pcsk_"], r"\w{50,}"),
    key("tavily-key", &["tvly-"], r"[\w-]{30,}"),
    // Clouds
    key("aws-access-key", &["AKIA", "ASIA", "ABIA", "ACCA"], r"[A-Z0-9]{16}\b"),
    ambiguous(key("aws-access-key", &["A3T"], r"[A-Z0-9]{17}\b")),
    rule("azure-secret", r"[\w.~-]{3}[0-9]Q~[\w.~-]{30,}[\w~-]", Check::Apart, &[Shape("#Q~")]),
    ambiguous(key("alibaba-key", &["LTAI"], r"[[:alnum:]]{12,26}\b")),
    ambiguous(key("clickhouse-key", &["4b1d"], r"[[:alnum:]]{38}\b")),
    key("cloudflare-key", &["v1.0-"], "[[:xdigit:]]{24}-[[:xdigit:]]{100,}"),
    key("databricks-token", &["dapi"], r"[[:xdigit:]]{32}(?:-[0-9])?\b"),
    key("defined-networking-key", &["dnkey-"], r"[\w=-]{70,}"),
    unmistakable(key("digitalocean-token", &["dop_v1_", "doo_v1_", "dor_v1_"], "[a-f0-9]{64}")),
    key("fly-token", &["fm1a_", "fm1r_", "fm2_"], r"[\w+/-]{100,}=*"),
    key("fly-token", &["fo1_"], r"[\w-]{43,}"),
    key("heroku-key", &["HRKU-"], r"[\w-]{36,}"),
    key("netlify-token", &["nfp_"], "[[:alnum:]]{36,}"),
    key("openshift-token", &["sha256~"], r"[\w-]{43,}"),
    key("planetscale-token", &["pscale_"], r"(?:tkn|pw|oauth)_[\w=.-]{31,}[\w=-]"),
    key("scalingo-token", &["tk-us-"], r"[\w-]{48,}"),
    key("supabase-key", &["sbp_", "sb_secret_"], r"[\w-]{30,}"),
    key("tailscale-key", &["tskey-"], r"[\w-]{20,}"),
    ambiguous(key("yandex-key", &["AQVN"], r"[\w-]{35,38}")),
    // Vaults and deployment
    key("1password-token", &["ops_eyJ"], r"[\w+/-]{100,}=*"),
    ambiguous(key(
        "1password-token",
        &["A3-"],
        r"[A-Z0-9]{6}-[A-Z0-9-]{11,12}(?:-[A-Z0-9]{5}){3}\b",
    )),
    key("doppler-token", &["dp.pt.", "dp.ct.", "dp.sa.", "dp.st."], r"(?:[\w-]+\.)?\w{40,}"),
    rule(
        "harness-key",
        r"[ps]at\.[\w-]{22}\.[[:alnum:]]{24}\.[[:alnum:]]{20,}",
        Check::Apart,
        &[Prefix("pat."), Prefix("sat.")],
    ),
    key("infracost-key", &["ico-"], r"[[:alnum:]]{32}\b"),
    ambiguous(key("octopus-key", &["API-"], r"[A-Z0-9]{26,32}\b")),
    key("prefect-key", &["pnu_", "pnb_"], "[[:alnum:]]{36,}"),
    key("pulumi-token", &["pul-"], "[[:xdigit:]]{40,}"),
    key("settlemint-token", &["sm_aat_", "sm_pat_", "sm_sat_"], "[[:alnum:]]{16,}"),
    rule(
        "terraform-token",
        r"[[:alnum:]]{14}\.atlasv1\.[\w=-]{60,}",
        Check::Anywhere,
        &[Prefix(".atlasv1.")],
    ),
    key("vault-token", &["hvs.", "hvb.", "hvr."], r"[\w-]{24,}"),
    // Forges and registries
    key("github-token", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], "[[:alnum:]]{30,}"),
    key("github-token", &["github_pat_"], r"\w{22,}"),
    key(
        "gitlab-token",
        &["glpat-", "glrt-", "gldt-", "glptt-", "glcbt-", "gloas-", "glagent-", "glsoat-"],
        r"[\w-]{20,}(?:\.[[:alnum:]]+)*",
    ),
    key("gitlab-token", &["glffct-", "glft-", "glimt-", "glwt-", "GR1348941"], r"[\w-]{20,}"),
    key("atlassian-token", &["ATATT3", "ATCTT3"], r"[\w=-]{100,}"),
    ambiguous(key("artifactory-key", &["AKCp"], r"[[:alnum:]]{69}\b")),
    ambiguous(key("artifactory-key", &["cmVmd"], r"[[:alnum:]]{59}\b")),
    key("clojars-token", &["CLOJARS_"], "[[:alnum:]]{60,}"),
    unmistakable(key("docker-token", &["dckr_pat_", "dckr_oat_"], r"[\w-]{20,}")),
    key("npm-token", &["npm_"], "[[:alnum:]]{30,}"),
    key("pypi-token", &["pypi-Ag"], r"[\w-]{40,}"),
    key("rubygems-key", &["rubygems_"], "[[:xdigit:]]{48,}"),
    key("sonar-token", &["squ_", "sqp_", "sqa_"], "[[:alnum:]]{40,}"),
    key("sourcegraph-token", &["sgp_"], "(?:[[:alnum:]]{5,16}_)?[[:xdigit:]]{40,}"),
    // Monitoring
    key("dynatrace-token", &["dt0c01."], r"[[:alnum:]]{24}\.[[:alnum:]]{64,}"),
    key("grafana-token", &["glc_", "glsa_", "eyJrIjoi"], r"[\w+/]{32,}=*"),
    key("new-relic-key", &["NRAK-", "NRII-", "NRJS-"], r"[\w-]{19,}"),
    key("sentry-token", &["sntryu_", "sntrys_"], r"[\w+/=]{60,}"),
    // Messages
    key(
        "slack-token",
        &["xoxa-", "xoxb-", "xoxc-", "xoxe-", "xoxo-", "xoxp-", "xoxr-", "xoxs-", "xapp-"],
        "(?:[0-9][[:alnum:]-]{10,}|[[:alnum:]]{16,})",
    ),
    rule("slack-token", r"xoxd-[\w%+/=]{40,}", Check::Apart, &[Text("xoxd-")]),
    key("brevo-key", &["xkeysib-", "xsmtpsib-"], "[[:xdigit:]]{64}-[[:alnum:]]{16}"),
    ambiguous(key("facebook-token", &["EAAM", "EAAC"], "[[:alnum:]]{100,}")),
    rule("mailchimp-key", r"[a-f0-9]{32}-us[0-9]{1,2}\b", Check::Apart, &[Shape("-us#")]),
    key("sendgrid-key", &["SG."], r"[\w-]{16,}\.[\w-]{32,}"),
    rule("telegram-token", r"[0-9]{5,16}:AA[\w-]{33}", Check::Anywhere, &[Prefix(":AA")]),
    rule("twilio-key", r"SK[[:xdigit:]]{32}\b", Check::Alone, &[Shape("SK%%%%%%%%")]),
    // Payments and shipping
    key(
        "stripe-key",
        &["sk_live_", "sk_test_", "sk_prod_", "rk_live_", "rk_test_", "rk_prod_"],
        "[[:alnum:]]{16,}",
    ),
    key("stripe-key", &["whsec_"], "[[:alnum:]+/=]{24,}"),
    key("duffel-token", &["duffel_live_", "duffel_test_"], r"[\w=-]{43,}"),
    ambiguous(key("easypost-key", &["EZAK", "EZTK"], r"[[:alnum:]]{54}\b")),
    key("flutterwave-key", &["FLWSECK-", "FLWSECK_TEST-"], "[[:alnum:]]{12,}(?:-X)?"),
    key(
        "plaid-token",
        &["access-sandbox-", "access-development-", "access-production-"],
        "[[:xdigit:]-]{36}",
    ),
    key("shippo-token", &["shippo_live_", "shippo_test_"], "[[:xdigit:]]{40,}"),
    unmistakable(key("shopify-token", &["shpat_", "shpca_", "shppa_", "shpss_"], r"\w{32}")),
    key("square-token", &["sq0atp-", "sq0csp-"], r"[\w-]{22,}"),
    ambiguous(key("square-token", &["EAAA"], r"[\w-]{60}")),
    // Other services
    key("adobe-secret", &["p8e-"], r"[\w-]{32,}"),
    rule(
        "airtable-token",
        r"pat[[:alnum:]]{14}\.[a-f0-9]{64}",
        Check::Apart,
        &[Shape("pat??????????????.%%%%")],
    ),
    rule(
        "authress-key",
        r"(?:sc|scauth|ext|authress)_[[:alnum:]]{5,}\.[[:alnum:]]{4,6}\.acc[_-][[:alnum:]-]{10,}\.[\w+/=-]{30,}",
        Check::Apart,
        &[Prefix(".acc_"), Prefix(".acc-")],
    ),
    key("figma-token", &["figd_"], r"[\w-]{40,}"),
    key("frameio-token", &["fio-u-"], r"[\w=-]{64,}"),
    key("intra42-secret", &["s-s4t2ud-", "s-s4t2af-"], "[[:xdigit:]]{64,}"),
    key("linear-key", &["lin_api_", "lin_oauth_"], "[[:alnum:]]{40,}"),
    rule("maxmind-key", r"[[:alnum:]]{6}_[[:alnum:]]{29}_mmk\b", Check::Apart, &[Text("_mmk")]),
    key("notion-token", &["ntn_"], "[[:alnum:]]{40,}"),
    key("postman-key", &["PMAK-"], "[[:xdigit:]]{24}-[[:xdigit:]]{34,}"),
    key("readme-key", &["rdme_"], "[[:alnum:]]{70,}"),
    key("typeform-token", &["tfp_"], r"[\w.=-]{50,}\w"),
    // Standards
    rule("jwt", r"eyJ[\w-]{8,}\.ey[\w-]{8,}\.[\w-]{8,}", Check::Jwt, &[Prefix("eyJ")]),
    rule("jwt", "ZXlK[[:alnum:]+/]{60,}=*", Check::Encodes(".ey"), &[Prefix("ZXlK")]),
    // Line numbers, a diff's signs or a list's commas may lie between the key's lines.
    rule(
        "private-key",
        concat!(
            r"-----BEGIN[ A-Z0-9]* PRIVATE KEY[ A-Z]*-----",
            r"(?:(?:[^A-Za-z]|\\[nr])*[A-Za-z-]+: [^\n]*)*",
            r"(?:(?:[^A-Za-z]|\\[nr])*[A-Za-z0-9+/=]{16,})+",
            r"(?:(?:(?:[^A-Za-z]|\\[nr])*[A-Za-z0-9+/=]{1,15}){0,2}?(?:[^A-Za-z]|\\[nr])*",
            r"-----END[ A-Z0-9]* PRIVATE KEY[ A-Z]*-----)?",
        ),
        Check::Armoured,
        &[Text("VATE KEY")],
    ),
    // The prefix is `-----BEGIN` in base64, as a kubeconfig holds it.
    rule(
        "private-key",
        r"LS0tLS1CRUdJT[[:alnum:]+/]{60,}(?:\r?\n *[[:alnum:]+/]{40,})*=*",
        Check::Encodes("PRIVATE KEY"),
        &[Prefix("LS0tLS1CRUdJT")],
    ),
    rule(
        "private-key",
        r"AGE-SECRET-KEY-1[A-Z0-9]{58}|PRIVATE\+KEY\+[!-*,-~]+\+[0-9a-f]{8}\+[A-Za-z0-9+/]{44}",
        Check::Anywhere,
        &[Text("KEY-1"), Text("+KEY+")],
    ),
];
