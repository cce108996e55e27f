//! The agents' built-in tools that neither run a command nor change a file. A call of any other
//! tool counts against an audit's coverage.

use crate::format::Format;
use crate::toolbox::plain_name;

/// Their [plain names](plain_name).
#[rustfmt::skip]
const NAMES: &[&str] = &[
    // Reading and searching.
    "codesearch", "find", "glob", "grep", "grepfiles", "grepsearch", "list", "listdir", "listdirectory",
    "listmcpresources", "listmcpresourcestool", "listmcpresourcetemplates", "ls", "lsp", "notebookread",
    "read", "readfile", "readmanyfiles", "readmcpresource", "readmcpresourcetool", "searchfilecontent",
    "toolsearch", "viewimage",
    "codebasesearch", "fetchcopilotclidocumentation", "filesearch", "geterrors", "getchangedfiles",
    "globfilesearch", "listcodedefinitionnames", "listdirv2", "listfiles", "memoryget", "memorysearch",
    "readfiles", "readfilev2", "readlints", "readmediafile", "rg", "ripgreprawsearch", "searchcodebase",
    "searchfiles", "searchworkspacesymbols", "semanticsearch", "view", "viewfile",
    // The web.
    "fetchurl", "fetchwebcontent", "fetchwebpage", "googlewebsearch", "webfetch", "websearch",
    // Subagents, skills and batches, whose own calls are recorded.
    "activateskill", "agent", "closeagent", "completetask", "delegatetoagent", "invokeagent", "listagents",
    "resumeagent", "sendinput", "sendmessage", "skill", "slashcommand", "spawnagent", "subagent", "task",
    "wait", "waitagent",
    "agentswarm", "delegate", "invokesubagent", "newtask", "readagent", "runcommands", "runsubagent",
    "sessionsspawn", "skills", "taskv2", "useskill",
    // Commands that are running already.
    "bashoutput", "killbash", "killshell", "taskoutput", "taskstop", "writestdin",
    "getterminaloutput", "killterminal", "listbash", "listpowershell", "managetask", "readbash",
    "readpowershell", "stopbash", "stoppowershell", "waitfor",
    // Plans and questions.
    "askfollowupquestion", "askquestion", "createplan", "exitspecmode", "focuschain", "reportintent",
    "submitandexit", "switchmode", "taskcomplete", "updatetodo", "updatetodolist",
    "askuser", "askuserquestion", "enterplanmode", "exitplanmode", "question", "requestuserinput",
    "taskcreate", "taskget", "tasklist", "taskupdate", "todoread", "todowrite", "updateplan", "writetodos",
];

/// Whether this agent's tool is known to run no command and make no edit that goes unrecorded.
pub fn is_known_tool(agent: &str, tool: &str) -> bool {
    Format::of(agent).is_some_and(|format| format.program_tool == Some(tool))
        || NAMES.contains(&&*plain_name(tool))
}

#[cfg(test)]
mod tests {
    use super::is_known_tool;

    #[test]
    fn a_tool_that_runs_programs_is_known_only_for_its_own_agent() {
        assert!(is_known_tool("codex", "exec") && is_known_tool("", "Read_File"));
        assert!(!is_known_tool("", "exec") && !is_known_tool("codex", "mcp__db__exec"));
    }
}
