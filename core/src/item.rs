//! Items: the messages, tool calls and requests that make up a turn.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Timestamp;

/// A message, a tool call or anything else that happened in a turn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "testkit", derive(arbitrary::Arbitrary))]
pub struct Item {
    /// Unique within its turn. An item with an id seen before replaces the earlier one.
    pub id: String,
    /// Its kind, and what only that kind has.
    #[serde(flatten)]
    pub detail: Detail,
    /// How far it got.
    #[serde(default)]
    pub status: ItemStatus,
    /// The message, the command line, or a one-line description of a call.
    #[serde(default)]
    pub text: String,
    /// The tool that the model called, which makes the item count as a tool call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// The call's arguments, or the payload of a request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "testkit", arbitrary(default))]
    pub input: Option<Value>,
    /// What the call returned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    /// The item that it happened within, such as the program that ran a command.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    /// Whether it is the work of a subagent that shares this session's file.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sidechain: bool,
}

/// The kind of an [`Item`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "testkit", derive(arbitrary::Arbitrary))]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Detail {
    /// A prompt from the person.
    UserMessage,
    /// A reply from the model.
    AssistantMessage,
    /// The model's readable reasoning.
    Reasoning,
    /// A message from another agent, such as a subagent's task.
    AgentMessage,
    /// A call that is none of the kinds below.
    ToolCall,
    /// A shell command; the item's text is the command line.
    Command {
        /// Who asked for it.
        #[serde(default)]
        by: Actor,
        /// The folder that it ran in.
        #[serde(default)]
        cwd: Option<String>,
        /// Its exit status, where recorded.
        #[serde(default)]
        exit_code: Option<i32>,
    },
    /// An edit by a tool. The files changed only if the item is completed.
    FileChange {
        /// One entry a file.
        changes: Vec<FileChange>,
    },
    /// A plan or to-do list.
    Plan {
        /// Its steps, if it has any beyond its text.
        #[serde(default)]
        steps: Vec<PlanStep>,
    },
    /// A request for permission.
    Approval {
        /// When it lapses.
        #[serde(default)]
        expires_at: Option<Timestamp>,
        /// The decision, once made.
        #[serde(default)]
        decision: Option<Decision>,
        /// Who decided.
        #[serde(default)]
        decided_by: Option<String>,
    },
    /// A question to the person; the answer is the item's output.
    #[serde(alias = "user_input_request")]
    InputRequest {
        /// When it lapses.
        #[serde(default)]
        expires_at: Option<Timestamp>,
    },
    /// The context was replaced by a summary, which is the item's output where readable.
    #[serde(alias = "context_compaction")]
    Compaction,
    /// The client speaking: a local command, a notification, a hook's message.
    Notice,
    /// A problem that the turn went on from.
    Warning,
    /// A problem that stopped work.
    Error,
    /// Something that no decoder knows; the item's output holds the start of it.
    Unknown,
}

/// How far an [`Item`] got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "testkit", derive(arbitrary::Arbitrary))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ItemStatus {
    /// It waits for a decision or an answer.
    Pending,
    /// It is streaming or running.
    InProgress,
    /// It succeeded.
    #[default]
    Completed,
    /// It failed.
    Failed,
    /// Permission was refused, so it did not run.
    Declined,
    /// It was stopped, or lapsed.
    Cancelled,
    /// The record does not say how it ended.
    Unknown,
}

/// Who asked for a command.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "testkit", derive(arbitrary::Arbitrary))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Actor {
    /// The model.
    #[default]
    Agent,
    /// The person.
    User,
}

/// The end of an approval.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "testkit", derive(arbitrary::Arbitrary))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Decision {
    /// Permission was given.
    Approved,
    /// Permission was refused.
    Denied,
    /// Nobody decided in time.
    Expired,
}

/// What an edit does to one file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "testkit", derive(arbitrary::Arbitrary))]
pub struct FileChange {
    /// The file, as the agent names it.
    pub path: String,
    /// What happens to it.
    pub change: ChangeKind,
    /// Its new path, if it also moves.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved_to: Option<String>,
    /// Lines in the style of a unified diff, without file headers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
}

/// What happens to a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "testkit", derive(arbitrary::Arbitrary))]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    /// It is created.
    Add,
    /// Its content changes.
    Update,
    /// It is removed.
    Delete,
}

/// One step of a plan.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "testkit", derive(arbitrary::Arbitrary))]
pub struct PlanStep {
    /// What is to be done.
    pub text: String,
    /// Pending, in progress or completed.
    pub status: ItemStatus,
}

/// A later change to an [`Item`]. Absent fields stay as they are.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "testkit", derive(arbitrary::Arbitrary))]
pub struct ItemUpdate {
    /// The item.
    pub id: String,
    /// Its new status.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<ItemStatus>,
    /// What the call returned, or the answer to a question.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    /// For a command, its exit status.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// For an edit, what it really changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changes: Option<Vec<FileChange>>,
    /// For an approval, the decision, which sets the status unless that is given too. For a call
    /// without one, whether it was allowed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decision: Option<Decision>,
    /// Who decided.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decided_by: Option<String>,
}

impl Item {
    /// A completed item with nothing but its text.
    pub fn new(id: impl Into<String>, detail: Detail, text: impl Into<String>) -> Self {
        Self {
            id: id.into(),
            detail,
            status: ItemStatus::Completed,
            text: text.into(),
            tool: None,
            input: None,
            output: None,
            parent: None,
            sidechain: false,
        }
    }

    /// A pending request for permission, which lapses at `expires_at`.
    pub fn approval(
        id: impl Into<String>,
        text: impl Into<String>,
        expires_at: Option<Timestamp>,
    ) -> Self {
        let detail = Detail::Approval { expires_at, decision: None, decided_by: None };
        Self { status: ItemStatus::Pending, ..Self::new(id, detail, text) }
    }

    /// A pending question, which lapses at `expires_at`.
    pub fn question(
        id: impl Into<String>,
        text: impl Into<String>,
        expires_at: Option<Timestamp>,
    ) -> Self {
        Self {
            status: ItemStatus::Pending,
            ..Self::new(id, Detail::InputRequest { expires_at }, text)
        }
    }

    /// A shell command that the model has called for, and that has yet to end.
    pub fn command(id: impl Into<String>, command: impl Into<String>) -> Self {
        let item = Self::new(id, Detail::command(Actor::Agent, None), command);
        Self { status: ItemStatus::InProgress, tool: Some("shell".to_owned()), ..item }
    }

    /// Whether it is a reply or reasoning that further deltas will extend.
    pub fn is_streaming(&self) -> bool {
        self.status == ItemStatus::InProgress
            && matches!(self.detail, Detail::AssistantMessage | Detail::Reasoning)
    }

    /// Whether it is an approval or a question.
    pub fn is_request(&self) -> bool {
        matches!(self.detail, Detail::Approval { .. } | Detail::InputRequest { .. })
    }

    /// When a request lapses.
    pub fn expires_at(&self) -> Option<Timestamp> {
        match self.detail {
            Detail::Approval { expires_at, .. } | Detail::InputRequest { expires_at } => expires_at,
            _ => None,
        }
    }

    /// Whether it stands for one call of a tool by the model.
    pub fn is_tool_call(&self) -> bool {
        self.tool.is_some() || self.detail == Detail::ToolCall
    }

    /// Whether the model made this call itself, rather than a program that the model ran.
    pub fn is_models_call(&self) -> bool {
        self.is_tool_call() && (self.parent.is_none() || self.sidechain)
    }

    /// Applies `update`, ignoring fields that this kind of item does not have.
    ///
    /// A request keeps its first reply, so the log's order settles a race between two.
    pub fn amend(&mut self, update: &ItemUpdate) {
        fn set<T: Clone>(field: &mut Option<T>, new: &Option<T>) {
            if new.is_some() {
                field.clone_from(new);
            }
        }
        // `completed` is also the status of a request that was written without one.
        let has_reply = self.output.is_some()
            || matches!(self.detail, Detail::Approval { decision: Some(_), .. });
        let is_settled =
            !self.status.is_open() && (has_reply || self.status != ItemStatus::Completed);
        if self.is_request() && is_settled {
            return;
        }
        set(&mut self.output, &update.output);
        match &mut self.detail {
            Detail::Command { exit_code, .. } => set(exit_code, &update.exit_code),
            Detail::FileChange { changes } => {
                if let Some(new) = &update.changes {
                    changes.clone_from(new);
                }
            }
            Detail::Approval { decision, decided_by, .. } => {
                set(decision, &update.decision);
                set(decided_by, &update.decided_by);
                self.status = update.decision.map_or(self.status, Decision::status);
            }
            _ => {}
        }
        self.status = update.status.unwrap_or(self.status);
    }
}

impl Detail {
    /// The kind, as JSON names it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::UserMessage => "user_message",
            Self::AssistantMessage => "assistant_message",
            Self::Reasoning => "reasoning",
            Self::AgentMessage => "agent_message",
            Self::ToolCall => "tool_call",
            Self::Command { .. } => "command",
            Self::FileChange { .. } => "file_change",
            Self::Plan { .. } => "plan",
            Self::Approval { .. } => "approval",
            Self::InputRequest { .. } => "input_request",
            Self::Compaction => "compaction",
            Self::Notice => "notice",
            Self::Warning => "warning",
            Self::Error => "error",
            Self::Unknown => "unknown",
        }
    }

    /// A command whose exit status is not known yet.
    pub fn command(by: Actor, cwd: Option<String>) -> Self {
        Self::Command { by, cwd, exit_code: None }
    }
}

impl ItemStatus {
    /// Whether the item has yet to end.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Pending | Self::InProgress)
    }
}

impl Decision {
    /// The status that it gives its request.
    pub fn status(self) -> ItemStatus {
        match self {
            Self::Approved => ItemStatus::Completed,
            Self::Denied => ItemStatus::Declined,
            Self::Expired => ItemStatus::Cancelled,
        }
    }
}

impl ItemUpdate {
    /// An update that ends the command `id` as its exit status says.
    pub fn exited(id: impl Into<String>, exit_code: i32, output: impl Into<String>) -> Self {
        let status = if exit_code == 0 { ItemStatus::Completed } else { ItemStatus::Failed };
        Self { exit_code: Some(exit_code), output: Some(output.into()), ..Self::ended(id, status) }
    }

    /// An update that ends the item `id` with `status`.
    pub fn ended(id: impl Into<String>, status: ItemStatus) -> Self {
        Self { id: id.into(), status: Some(status), ..Self::default() }
    }
}
