"""What the model has every client do, in no client's words."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Command:
    """Runs a shell command."""

    line: str
    exit_code: int


@dataclass(frozen=True)
class Create:
    """Writes a new file of one line."""

    path: str
    line: str


@dataclass(frozen=True)
class Edit:
    """Replaces a line of a file."""

    path: str
    old: str
    new: str


@dataclass(frozen=True)
class Query:
    """Calls the MCP server's tool."""

    sql: str
    fails: bool
    answer: str


@dataclass(frozen=True)
class Delegate:
    """Gives a task to a subagent, and waits for it."""

    task: str


Step = Command | Create | Edit | Query | Delegate

MCP_SERVER = "warehouse"
MCP_TOOL = "query"

PROMPT = "Check the greeting and the orders."
TASK = "Count the lines of the greeting."
REPLY = "That is all."

EDIT = Edit("greet.py", "print('helo')", "print('hello')")
QUERIES = (
    Query("SELECT count(*) FROM orders", fails=False, answer="1207 orders"),
    Query("DELETE FROM orders", fails=True, answer="permission denied for table orders"),
)

# Each command leaves a file, which shows that it ran whatever the client recorded.
MARKERS = ("passed.txt", "failed.txt")
SUBAGENT_MARKER = "counted.txt"

STEPS: tuple[Step, ...] = (
    # The pause is for clients that connect to MCP servers in the background. It comes last,
    # as Qwen Code refuses a command that starts with one.
    Command("touch passed.txt && sleep 2", 0),
    Command("touch failed.txt && sh -c 'exit 3'", 3),
    Create(EDIT.path, EDIT.old),
    EDIT,
    *QUERIES,
    Delegate(TASK),
)
SUBAGENT_STEPS: tuple[Step, ...] = (Command("wc -l greet.py | tee counted.txt", 0),)
