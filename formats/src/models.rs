//! What a model's name tells about the model.

/// The provider, as OpenTelemetry names it, of the model or agent with this name. Records do not say
/// which service a request really went through.
pub fn provider(name: &str) -> Option<&'static str> {
    match name.rsplit('/').next()?.split('-').next()? {
        family if family.ends_with("claude") => Some("anthropic"),
        "gpt" | "codex" | "o1" | "o3" | "o4" => Some("openai"),
        "gemini" => Some("gcp.gemini"),
        _ => None,
    }
}

/// A model's name as its provider spells it. Routers write Claude's versions with a dot.
pub fn official_spelling(name: &str) -> String {
    if name.starts_with("claude-") { name.replace('.', "-") } else { name.to_owned() }
}

/// A model's name as models.dev lists it, after its maker's where that is known.
pub fn with_maker(name: &str) -> String {
    match provider(name).filter(|_| !name.contains('/')) {
        Some("gcp.gemini") => format!("google/{name}"),
        Some(maker) => format!("{maker}/{name}"),
        None => name.to_owned(),
    }
}
