use super::Failure;
use super::FailureClass::{self, *};

/// Checks texts, some of them shortened, each beside the client or API that gives it.
fn check(class: FailureClass, texts: &[(&str, &str)]) {
    for (source, text) in texts {
        assert_eq!(FailureClass::of(text), class, "{source}: {text}");
    }
}

#[test]
fn rate_limits_are_classed() {
    let texts = [
        (
            "Claude Code",
            "API Error: Request rejected (429) · this may be a temporary capacity issue.",
        ),
        (
            "Claude Code",
            "API Error: Server is temporarily limiting requests (not your usage limit)",
        ),
        ("Claude Code", "rate_limit"),
        ("Codex", "exceeded retry limit, last status: 429 Too Many Requests"),
        ("OpenCode", "Rate Limited"),
        (
            "Gemini CLI",
            "You have exhausted your capacity on this model. Your quota will reset after 5s.",
        ),
        ("pi", "Throttling error: Too many tokens, please wait before trying again."),
        (
            "Anthropic",
            "This request would exceed your account's rate limit. Please try again later.",
        ),
        ("Google", "You exceeded your current quota. Please retry in 22.129513848s."),
        ("Google", "Resource exhausted. Please try again later."),
        ("Bedrock", "ThrottlingException: Too many tokens, please wait before trying again."),
        ("OpenRouter", "moonshotai/kimi-k2 is temporarily rate-limited upstream."),
        ("OpenRouter", r#"{"code":429,"message":"Provider returned error"}"#),
    ];
    check(RateLimited, &texts);
}

#[test]
fn server_errors_are_classed() {
    let texts = [
        ("Claude Code", "API Error: 500 Internal server error. This is a server-side issue"),
        ("Claude Code", "API Error: Repeated 529 Overloaded errors. The API is at capacity"),
        ("Claude Code", "Opus is experiencing high load, please use /model to switch to Sonnet"),
        ("Claude Code", "API Error: 503 upstream connect error"),
        ("Claude Code", "overloaded"),
        ("Codex", "unexpected status 503 Service Unavailable"),
        ("Codex", "Selected model is at capacity. Please try a different model."),
        ("Codex", "We're currently experiencing high demand, which may cause temporary errors."),
        ("OpenCode", "Provider is overloaded"),
        (
            "Gemini CLI",
            r#"{"code": 429, "message": "No capacity available for model gemini-3-flash"}"#,
        ),
        ("pi", r#"Codex error: {"type":"error","error":{"type":"server_error"}}"#),
        (
            "Anthropic",
            r#"{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}"#,
        ),
        ("OpenAI", "An error occurred while processing your request. You can retry your request"),
        ("Bedrock", "Bedrock is unable to process your request."),
    ];
    check(ServerError, &texts);
}

#[test]
fn refused_credentials_are_classed() {
    let texts = [
        ("Claude Code", "Not logged in · Please run /login"),
        ("Claude Code", "Invalid API key"),
        ("Claude Code", "OAuth token revoked"),
        ("Claude Code", "OAuth token has expired"),
        ("Claude Code", "Failed to authenticate: OAuth session expired"),
        ("Claude Code", "authentication_failed"),
        (
            "Codex",
            "Your access token could not be refreshed because your refresh token was revoked.",
        ),
        ("OpenCode", "Unauthorized: request was blocked by a gateway or proxy."),
        ("pi", r#"Authentication failed for "openai-codex". Credentials may have expired"#),
        ("pi", "Failed to refresh OAuth token for openai-codex"),
        ("pi", "No API key found for openai-codex."),
        ("OpenAI", "Incorrect API key provided."),
        ("Google", "API key not valid. Please pass a valid API key."),
        ("Bedrock", "ExpiredTokenException: The security token included in the request is expired"),
    ];
    check(AuthExpired, &texts);
}

#[test]
fn spent_allowances_are_classed() {
    let texts = [
        ("Claude Code", "You've hit your limit · resets 3pm (Europe/Moscow)"),
        ("Claude Code", "You've hit your session limit"),
        ("Claude Code", "You've hit your weekly limit"),
        ("Claude Code", "5-hour limit reached ∙ resets 3pm"),
        (
            "Claude Code",
            "Claude usage limit reached. Your limit will reset at 3pm (Europe/Moscow).",
        ),
        ("Claude Code", "You're out of extra usage · resets 5am (America/New_York)"),
        ("Claude Code", "Credit balance is too low"),
        ("Claude Code", "billing_error"),
        ("Codex", "You’ve hit your usage limit. Upgrade to Pro (https://chatgpt.com/explore/pro)"),
        ("Codex", "Quota exceeded. Check your plan and billing details."),
        ("Codex", "Your workspace is out of credits. Add credits to continue."),
        ("Codex", "You hit your spend cap set in your workspace."),
        ("Codex", "To use Codex with your ChatGPT plan, upgrade to Plus"),
        ("OpenCode", "AI_APICallError: Token Plan usage limit reached"),
        ("Gemini CLI", "[API Error: You have exhausted your daily quota on this model.]"),
        (
            "Gemini CLI",
            "You have exhausted your capacity on this model. Your quota will reset after 8h44m7s.",
        ),
        ("Gemini CLI", "Quota exceeded for quota metric 'Gemini 2.5 Pro Requests'"),
        ("pi", "You have hit your ChatGPT usage limit (plus plan). Try again in ~42 min."),
        ("pi", "Codex error: The usage limit has been reached"),
        (
            "OpenAI",
            "429 You exceeded your current quota, please check your plan and billing details.",
        ),
        ("Google", "limit: 0, model: gemini-3.8-flash\nPlease retry in 33.6s."),
        (
            "Bedrock",
            "ThrottlingException: Too many tokens per day, please wait before trying again.",
        ),
        ("OpenRouter", "This request requires more credits, or fewer max_tokens."),
        ("OpenRouter", "Insufficient credits. Add more using https://openrouter.ai/credits"),
        ("OpenRouter", "403 Key limit exceeded (daily limit)."),
        ("OpenRouter", "Rate limit exceeded: free-models-per-day"),
    ];
    check(UsageCapped, &texts);
}

#[test]
fn context_overflows_are_classed() {
    let texts = [
        ("Claude Code", "Prompt is too long"),
        ("Claude Code", "Error during compaction: Conversation too long"),
        ("Claude Code", "Request too large"),
        ("Codex", "Codex ran out of room in the model's context window."),
        ("OpenCode", "Input exceeds context window of this model"),
        ("OpenCode", "Session too large to compact - context exceeds model limit"),
        ("OpenCode", "AI_APICallError: Request Entity Too Large"),
        ("pi", "413 status code (no body)"),
        ("Anthropic", "prompt is too long: 213462 tokens > 200000 maximum"),
        (
            "Anthropic",
            "input length and `max_tokens` exceed context limit: 197202 + 21333 > 200000",
        ),
        ("OpenAI", "Your input exceeds the context window of this model"),
        ("OpenAI", "This model's maximum context length is 400000 tokens."),
        ("Google", "The input token count (1196265) exceeds the maximum number of tokens allowed"),
        ("Bedrock", "Input is too long for requested model."),
        ("OpenRouter", "This endpoint's maximum context length is 131072 tokens."),
    ];
    check(ContextOverflow, &texts);
}

#[test]
fn ordinary_texts_are_not_classed() {
    for text in [
        "file has 500 lines",
        "line 401",
        "function is overloaded",
        "tests for the rate limiter failed",
        "Unavailable.",
        "request req-429-a read 1500 bytes",
        "500 lines were changed",
        "error: 429 tests failed",
        "src/main.rs:503:12: expected `;`",
        "cannot open src/rate_limit_error.rs",
        "call of overloaded 'f(int)' is ambiguous",
        "error: overloaded function has no implementation",
        "expected 200 but got 401",
        "exit code 502",
        "Disk quota exceeded (os error 122)",
        "memory usage limit is not set",
        "column credit balance does not exist",
        "add a rate limit to the login route",
        "fatal: Authentication failed for 'https://example.com/app.git'",
        "context deadline exceeded",
        "File name too long",
        "API Error: 400 max_tokens must be at most 500",
        "stream disconnected before completion: stream closed before response.completed",
        "Request was aborted",
        "agent thread limit reached",
        "",
    ] {
        assert_eq!(FailureClass::of(text), Error, "{text}");
    }
}

#[test]
fn a_status_counts_when_it_opens_the_text_or_follows_a_label() {
    for (text, class) in [
        ("429", RateLimited),
        ("429 slow down", RateLimited),
        ("401 no key", AuthExpired),
        ("API Error: 529", ServerError),
        ("API Error: 401 Incorrect API key provided", AuthExpired),
        ("Request failed with status code 502", ServerError),
        ("Error code: 402 - {}", UsageCapped),
        ("429: You've hit your usage limit.", UsageCapped),
    ] {
        assert_eq!(FailureClass::of(text), class, "{text}");
    }
}

#[test]
fn reasons_and_notices_treat_blank_text_as_none() {
    let said = |text| {
        let failure = Failure::from_text(text);
        (failure.reason(), failure.notice())
    };
    assert_eq!(said(" \n"), ("error:unknown".into(), None));
    assert_eq!(said("429"), ("rate_limited".into(), None));
    assert_eq!(
        said(" Unavailable. "),
        ("error: Unavailable. ".into(), Some("Unavailable.".into()))
    );
}
