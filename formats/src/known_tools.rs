//! The agents' own tools that neither run a command nor change a file.

/// In lower case and without `_` or `-`, as agents spell one tool in several ways.
#[rustfmt::skip]
const NAMES: &[&str] = &[
    // Reading and searching.
    "codesearch", "find", "glob", "grep", "grepfiles", "grepsearch", "list", "listdir", "listdirectory",
    "listmcpresources", "listmcpresourcestool", "listmcpresourcetemplates", "ls", "lsp", "notebookread",
    "read", "readfile", "readmanyfiles", "readmcpresource", "readmcpresourcetool", "searchfilecontent",
    "toolsearch", "viewimage",
    // The web.
    "googlewebsearch", "webfetch", "websearch",
    // Subagents and skills, whose own calls are recorded.
    "activateskill", "agent", "closeagent", "codemode", "completetask",
    "delegatetoagent", "invokeagent", "listagents", "resumeagent",
    "sendinput", "sendmessage", "skill", "slashcommand", "spawnagent", "subagent", "task", "wait", "waitagent",
    // Commands that are running already.
    "bashoutput", "killbash", "killshell", "taskoutput", "taskstop", "writestdin",
    // Plans and questions.
    "askuser", "askuserquestion", "enterplanmode", "exitplanmode", "question", "requestuserinput",
    "taskcreate", "taskget", "tasklist", "taskupdate", "todoread", "todowrite", "updateplan", "writetodos",
];

/// Whether a call of this tool is known to leave nothing out of a session's commands and edits.
pub fn is_known_tool(tool: &str) -> bool {
    NAMES.contains(&&*tool.replace(['_', '-'], "").to_ascii_lowercase())
}
