//! The property list of a launchd agent.

use super::target::{NOTICE, Target};

pub(super) const LABEL: &str = "turnseal.watch";
const ENTITIES: [(&str, &str); 3] = [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;")];

pub(super) fn plist(target: &Target, log: &str) -> String {
    let arguments = target.words("watch").map(|word| format!("    {}\n", string(word))).concat();
    let variable =
        |(name, value): &(_, String)| format!("    <key>{name}</key>{}\n", string(value));
    let variables: String = target.variables.iter().map(variable).collect();
    let log = string(log);
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<!-- {NOTICE} -->
<plist version="1.0">
<dict>
  <key>Label</key><string>{LABEL}</string>
  <key>ProgramArguments</key>
  <array>
{arguments}  </array>
  <key>EnvironmentVariables</key>
  <dict>
{variables}  </dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>ProcessType</key><string>Background</string>
  <key>Nice</key><integer>10</integer>
  <key>LowPriorityIO</key><true/>
  <key>StandardErrorPath</key>{log}
</dict>
</plist>
"#
    )
}

/// The command of a property list that [`plist`] wrote.
pub(super) fn words(plist: &str) -> Option<Vec<String>> {
    let (arguments, _) = plist.split_once("<array>")?.1.split_once("</array>")?;
    let word = |element: &str| {
        let text = element.split_once("</string>")?.0.to_owned();
        Some(ENTITIES.iter().rfold(text, |text, (plain, entity)| text.replace(entity, plain)))
    };
    arguments.split("<string>").skip(1).map(word).collect()
}

fn string(text: &str) -> String {
    let text =
        ENTITIES.iter().fold(text.to_owned(), |text, (plain, entity)| text.replace(plain, entity));
    format!("<string>{text}</string>")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_in_paths_stays_text() {
        let variables = vec![("CODEX_HOME".to_owned(), "/<a>".to_owned())];
        let target = Target { program: "/R&D/turnseal".into(), store: "/$5 '%'".into(), variables };
        let text = plist(&target, "/a&b.log");
        for expected in [
            "<string>/R&amp;D/turnseal</string>",
            "<string>/$5 '%'</string>",
            "<key>CODEX_HOME</key><string>/&lt;a&gt;</string>",
            "<key>StandardErrorPath</key><string>/a&amp;b.log</string>",
        ] {
            assert!(text.contains(expected), "{text}");
        }
    }
}
