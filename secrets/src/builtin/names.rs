//! Word lists by which the name of a setting shows whether its value is a credential.

/// A name that ends in one of these may be a credential's.
#[rustfmt::skip]
pub(super) const CREDENTIALS: &[&str] = &[
    "secret", "token", "password", "passwd", "passphrase", "key", "pass", "pwd", "credential",
    "credentials", "creds", "auth", "key_base", "_pat",
];

/// Words that make a key or a token a credential.
#[rustfmt::skip]
pub(super) const QUALIFIERS: &[&str] = &[
    "api", "access", "secret", "private", "auth", "refresh", "bearer", "session", "license",
    "signing", "encryption", "master", "bot", "admin", "app", "client", "service",
];

/// Last words that show a setting to describe a credential rather than hold one.
#[rustfmt::skip]
pub(super) const ABOUT: &[&str] = &[
    "file", "path", "dir", "url", "uri", "id", "name", "env", "type", "length", "limit", "header",
    "len", "min", "size", "ttl", "prefix", "public", "max", "page",
];

/// Words that show a key or a token not to be a credential.
#[rustfmt::skip]
pub(super) const HARMLESS: &[&str] = &[
    "public", "pub", "publishable", "page", "cursor", "next", "continuation", "idempotency",
    "cache", "sort", "partition", "anon",
];

/// Services whose keys have no prefix, and are known by the name that they are given.
#[rustfmt::skip]
pub(super) const SERVICES: &[&str] = &[
    "adafruit", "airtable", "algolia", "alibaba", "artifactory", "asana", "atlassian", "beamer",
    "bintray", "bitbucket", "bittrex", "cloudflare", "codecov", "cohere", "coinbase", "confluence",
    "confluent", "contentful", "contribsys", "datadog", "discord", "droneci", "dropbox", "etsy",
    "facebook", "fastly", "finicity", "finnhub", "flickr", "freshbooks", "gitter", "gocardless",
    "heroku", "hubspot", "intercom", "jfrog", "jira", "kraken", "kucoin", "launchdarkly", "linear",
    "linkedin", "lob", "looker", "mailchimp", "mailgun", "mapbox", "mattermost", "meraki",
    "messagebird", "netlify", "newrelic", "nytimes", "okta", "plaid", "privateai", "rapidapi",
    "sendbird", "sentry", "snyk", "sonar", "sonar_login", "sourcegraph", "squarespace", "sumo", "sumologic",
    "telegram", "travis", "twitch", "twitter", "typeform", "yandex", "zendesk",
];
