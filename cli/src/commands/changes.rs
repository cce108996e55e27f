//! `turnseal diff` and `turnseal blame`

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::{Context as _, Result, bail, ensure};
use turnseal::read::path;
use turnseal::reports::{Author, BlameLine, Caveat, FileDiff};

use crate::context::{Context, Status};
use crate::flags::filter::FilterArgs;
use crate::input::read_text;
use crate::output::{Output, note, safe};
use crate::render::table::table;
use crate::render::{self, YELLOW, words};
use crate::report::coverage::{note_nothing, report_damage};

#[derive(clap::Args)]
pub(crate) struct DiffArgs {
    /// An id, a native id, or a unique prefix of either
    session: String,
    /// Count each file's lines, and print no patch
    #[arg(long)]
    stat: bool,
    /// The session as it stood after this record
    #[arg(long, value_name = "SEQ")]
    at: Option<turnseal::Seq>,
    #[command(flatten)]
    filter: FilterArgs,
}

#[derive(clap::Args)]
pub(crate) struct BlameArgs {
    /// A file, or some of its lines, as in main.rs:40 or main.rs:40-60
    #[arg(value_name = "FILE[:LINE]")]
    file: String,
    #[command(flatten)]
    filter: FilterArgs,
}

pub(crate) async fn diff(args: DiffArgs, context: &mut Context) -> Result<Status> {
    let filter = args.filter.of(Some(&args.session))?;
    let diff = context.store.open_for(&filter)?.diff_at(filter, args.at).await?;
    let out = &mut context.out;
    if context.json {
        out.json_lines([&diff])?;
    } else if diff.files.is_empty() {
        note_nothing("changes to files are recorded", diff.hidden);
    } else if args.stat {
        out.width = None;
        table(out, ["CHANGE", ">ADDED", ">REMOVED", "PATH"], diff.files.iter().map(counts))?;
    } else {
        // git skips what comes before a patch, so these lines can travel with it.
        for file in &diff.files {
            if let Some(statement) = statement(file) {
                out.line(YELLOW, safe::line(&format!("# {}: {statement}", file.path)))?;
            }
        }
        diff.files.iter().flat_map(|file| &file.patch).try_for_each(|text| patch(out, text))?;
        let missing = diff.files.iter().filter(|file| is_missing(file)).count();
        if missing > 0 && !out.is_terminal {
            let files = words::count(missing as u64, "changed file");
            note!("the patch leaves out {files}; its first lines say why");
        }
    }
    Ok(report_damage(&[], diff.damaged))
}

fn is_missing(file: &FileDiff) -> bool {
    file.patch.is_none() && file.caveats != [Caveat::Undone]
}

fn statement(file: &FileDiff) -> Option<String> {
    let caveats: Vec<String> = file.caveats.iter().map(Caveat::to_string).collect();
    let lead = match is_missing(file) {
        true => format!("no patch for this {}, as ", words::name(&file.change)),
        false => String::new(),
    };
    (!caveats.is_empty()).then(|| lead + &caveats.join("; "))
}

fn counts(file: &FileDiff) -> [String; 4] {
    let count = |lines: u64| if file.patch.is_some() { lines.to_string() } else { "-".to_owned() };
    let from = file.moved_from.as_ref().map(|from| format!("{from} → ")).unwrap_or_default();
    let statement = statement(file).map(|text| format!(" ({text})")).unwrap_or_default();
    let path = format!("{from}{}{statement}", file.path);
    [words::name(&file.change), count(file.added), count(file.removed), path]
}

fn patch(out: &mut Output, text: &str) -> Result<()> {
    match out.is_terminal {
        true => render::diff::diff(out, text.split_terminator('\n')),
        false => out.bytes(text.as_bytes()),
    }
}

pub(crate) async fn blame(args: BlameArgs, context: &mut Context) -> Result<Status> {
    let (file, wanted) = target(&args.file)?;
    let (text, filter) = (read_text(Path::new(file))?, args.filter.of(None)?);
    ensure!(!text.contains('\0'), "{file} is not text");
    let count = text.lines().count();
    if let Some(wanted) = wanted.as_ref().filter(|wanted| *wanted.start() > count) {
        bail!("{file} has {}, so no line {}", words::count(count as u64, "line"), wanted.start());
    }
    let here = std::env::current_dir().context("cannot tell the current folder")?;
    let absolute = path::resolve(&here.to_string_lossy(), file);
    let mut found = context.store.open_or_empty()?.blame(&absolute, &text, &filter).await?;
    found.rows.retain(|row| wanted.as_ref().is_none_or(|wanted| wanted.contains(&row.line)));
    if context.json {
        context.out.json_lines(&found.rows)?;
    } else {
        print(&found.rows, &mut context.out)?;
        if found.rows.iter().all(|row| row.author.is_none()) {
            note_nothing("recorded edit is known to have written these lines", found.hidden);
        }
    }
    Ok(report_damage(&[], found.damaged))
}

/// The file and its lines. A file whose own name ends like a range is taken whole.
fn target(given: &str) -> Result<(&str, Option<RangeInclusive<usize>>)> {
    let split = given.rsplit_once(':').filter(|_| !Path::new(given).exists());
    let Some((file, lines)) = split.filter(|(file, _)| Path::new(file).exists()) else {
        return Ok((given, None));
    };
    let (first, last) = lines.split_once('-').unwrap_or((lines, lines));
    match (first.parse(), last.parse()) {
        (Ok(first @ 1..), Ok(last)) if first <= last => Ok((file, Some(first..=last))),
        _ => bail!("`{lines}` is not a line such as 40, or a range such as 40-60"),
    }
}

/// The lines, and below them the calls that they refer to by number.
fn print(rows: &[BlameLine], out: &mut Output) -> Result<()> {
    let (mut authors, mut numbers) = (Vec::<&Author>::new(), HashMap::new());
    let lines = rows.iter().map(|row| {
        let [edit, session, model] = match row.author.as_deref() {
            None => ["-", "unknown", "-"].map(str::to_owned),
            Some(author @ Author { place, .. }) => {
                let number = numbers.entry((&place.session, &place.item)).or_insert_with(|| {
                    authors.push(author);
                    authors.len()
                });
                let model = author.model.as_ref().unwrap_or(&author.agent).clone();
                [number.to_string(), place.session.short().to_owned(), model]
            }
        };
        [edit, session, model, row.line.to_string(), row.text.clone()]
    });
    table(out, [">EDIT", "SESSION", "MODEL", ">LINE", "TEXT"], lines)?;
    if authors.is_empty() {
        return Ok(());
    }
    out.bytes(b"\n")?;
    let edits = authors.iter().zip(1..).map(|(Author { place, prompt, .. }, number): (_, u64)| {
        [
            number.to_string(),
            words::minute(place.at),
            place.session.short().to_owned(),
            place.turn.clone(),
            place.seq.to_string(),
            prompt.clone().unwrap_or_default(),
        ]
    });
    table(out, [">EDIT", "TIME", "SESSION", "TURN", ">RECORD", "PROMPT"], edits)
}
