//! The names under which a model's price may be listed.
//!
//! Only known prefixes and suffixes are removed, so that `gpt-5-mini` is never priced as `gpt-5`.

/// Three names: `model` in lower case, without its provider's additions, and without its date too.
pub(super) fn spellings(model: &str) -> [String; 3] {
    let whole = model.to_lowercase();
    let name = whole.rsplit('/').next().unwrap_or(&whole);
    let name = name.strip_suffix("[1m]").unwrap_or(name);
    // Bedrock writes `us.anthropic.NAME-v1:0`.
    let name = match name.split_once("anthropic.") {
        Some((region, name)) if region.is_empty() || region.ends_with('.') => {
            without(name, &["-v#:#", "-v#"])
        }
        _ => name,
    };
    let name = turnseal_formats::models::official_spelling(name);
    let undated = without(&name, &["-20######", "@20######", "-20##-##-##"]).to_owned();
    [whole, name, undated]
}

/// `name` without the first of `endings` that it has, in which `#` stands for a digit.
fn without<'a>(name: &'a str, endings: &[&str]) -> &'a str {
    let cut = |ending: &&str| {
        let (start, end) = name.split_at_checked(name.len().checked_sub(ending.len())?)?;
        let fits = |(found, wanted): (u8, u8)| match wanted {
            b'#' => found.is_ascii_digit(),
            _ => found == wanted,
        };
        end.bytes().zip(ending.bytes()).all(fits).then_some(start)
    };
    endings.iter().find_map(cut).unwrap_or(name)
}
