//! `pawl top` on a terminal. One thread asks the server and one reads keys, so that neither holds up the screen.

use super::{Snapshot, rows};
use crate::console::table::fit;
use crossterm::event::{self, KeyCode, KeyEvent, KeyModifiers};
use crossterm::style::{ContentStyle, PrintStyledContent, Stylize};
use crossterm::{cursor, queue, terminal};
use pawl_client::output::Source;
use pawl_model::id::{JobId, JobRef};
use pawl_model::message::Search;
use pawl_wire::{Client, ClientError};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::io::{self, Write};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

const REFRESH: Duration = Duration::from_secs(1);
const QUEUES: usize = 0;
const NODES: usize = 1;
const JOBS: usize = 2;

enum Update {
    Key(KeyEvent),
    Resized,
    Quit,
    Snapshot(Box<Snapshot>),
    Job(JobId, Details),
    Error(String),
}

#[derive(Default)]
struct Details {
    reasons: Vec<String>,
    output: Vec<String>,
}

fn details(client: &mut Client, id: JobId) -> Result<Details, ClientError> {
    let found = client.why(id)?;
    let job = &found.view.job;
    let reasons = pawl_dialect::why::lines(&found, &client.welcome.server, pawl_host::now());
    let output = match job.last_run().map(|_| Source::of(client, job).and_then(|mut source| source.tails(16 << 10))) {
        Some(Ok([output, errors])) => {
            // A progress bar redraws its line; only its last form is shown.
            let lines = |text: &str| {
                Vec::from_iter(text.lines().map(|line| line.rsplit('\r').next().unwrap_or(line).replace('\t', "    ")))
            };
            let errors = lines(&errors);
            let last_errors = errors[errors.len().saturating_sub(5)..].iter().map(|line| format!("stderr: {line}"));
            lines(&output).into_iter().chain(last_errors).collect()
        }
        Some(Err(fault)) => vec![format!("Its output is not shown: {fault}.")],
        None => Vec::new(),
    };
    Ok(Details { reasons, output })
}

/// A large cluster is asked less often, so that watching costs the server little.
fn fetch(
    mut client: Client,
    filter: &Search,
    choices: &Receiver<Option<JobId>>,
    updates: &Sender<Update>,
) -> Option<()> {
    let mut chosen = None;
    let mut pause = REFRESH;
    loop {
        match choices.recv_timeout(pause) {
            Ok(choice) => chosen = choice,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return None,
        }
        let began = Instant::now();
        let update = match chosen {
            Some(id) => details(&mut client, id).map(|details| Update::Job(id, details)),
            None => Snapshot::take(&mut client, filter).map(|snapshot| Update::Snapshot(Box::new(snapshot))),
        };
        updates.send(update.unwrap_or_else(|error| Update::Error(error.to_string()))).ok()?;
        pause = (began.elapsed() * 10).clamp(REFRESH, 10 * REFRESH);
    }
}

/// The terminal is restored when this is dropped.
struct FullScreen;

impl FullScreen {
    fn take() -> io::Result<Self> {
        terminal::enable_raw_mode()?;
        crossterm::execute!(io::stdout(), terminal::EnterAlternateScreen, terminal::DisableLineWrap, cursor::Hide)
            .map(|()| Self)
    }
}

impl Drop for FullScreen {
    fn drop(&mut self) {
        let _ =
            crossterm::execute!(io::stdout(), cursor::Show, terminal::EnableLineWrap, terminal::LeaveAlternateScreen);
        let _ = terminal::disable_raw_mode();
    }
}

type StyledLine = (String, ContentStyle);

struct View {
    snapshot: Snapshot,
    /// The list that the keys move in: `QUEUES`, `NODES` or `JOBS`.
    focus: usize,
    /// The selected row of each list.
    rows: [usize; 3],
    opened: Option<(JobId, Details)>,
    error: Option<String>,
}

impl View {
    fn counts(&self) -> [usize; 3] {
        [self.snapshot.overview.queues.len(), self.snapshot.overview.nodes.len(), self.snapshot.jobs.len()]
    }

    /// Takes a new snapshot. The selected job stays selected as others come and go.
    fn show(&mut self, snapshot: Snapshot) {
        let chosen = self.snapshot.jobs.get(self.rows[JOBS]);
        self.rows[JOBS] =
            chosen.and_then(|old| snapshot.jobs.iter().position(|job| job.id == old.id)).unwrap_or(self.rows[JOBS]);
        self.snapshot = snapshot;
        self.rows = std::array::from_fn(|list| self.rows[list].min(self.counts()[list].saturating_sub(1)));
    }

    /// Returns false to quit.
    fn press(&mut self, key: KeyEvent) -> bool {
        let last = self.counts()[self.focus].saturating_sub(1);
        let row = &mut self.rows[self.focus];
        match key.code {
            KeyCode::Char('c') if key.modifiers == KeyModifiers::CONTROL => return false,
            KeyCode::Char('q') | KeyCode::Esc => return self.opened.take().is_some(),
            KeyCode::Enter if self.opened.take().is_some() => {}
            KeyCode::Enter if self.focus == JOBS => {
                self.opened = self
                    .snapshot
                    .jobs
                    .get(*row)
                    .and_then(|job| Some((JobRef::parse(&job.id)?.id(), Details::default())))
            }
            KeyCode::Tab => self.focus = (self.focus + 1) % 3,
            KeyCode::Up | KeyCode::Char('k') => *row = row.saturating_sub(1),
            KeyCode::Down | KeyCode::Char('j') => *row = last.min(*row + 1),
            KeyCode::PageUp => *row = row.saturating_sub(10),
            KeyCode::PageDown => *row = last.min(*row + 10),
            KeyCode::Home | KeyCode::Char('g') => *row = 0,
            KeyCode::End | KeyCode::Char('G') => *row = last,
            _ => {}
        }
        true
    }

    /// Each list gets a few rows, and the one in focus is the first to get more.
    fn lists(&self, width: usize, height: usize) -> Vec<StyledLine> {
        let Snapshot { overview, jobs } = &self.snapshot;
        let plain = ContentStyle::new();
        let counts = self.counts();
        let mut lines: Vec<StyledLine> = rows::summary(overview, width).into_iter().map(|line| (line, plain)).collect();
        let mut spare = height.saturating_sub(lines.len() + 3);
        let mut shown = [0; 3];
        for (list, most) in [
            (self.focus, 3),
            (JOBS, 3),
            (NODES, height / 5),
            (QUEUES, height / 8),
            (self.focus, height),
            (JOBS, height),
            (NODES, height),
            (QUEUES, height),
        ] {
            let more = most.min(counts[list]).saturating_sub(shown[list]).min(spare);
            shown[list] += more;
            spare -= more;
        }
        let job_row =
            |at: usize| (rows::job(&jobs[at], width), if jobs[at].state == "running" { plain.green() } else { plain });
        for (list, heading) in [rows::queue_heading, rows::node_heading, rows::job_heading].into_iter().enumerate() {
            lines.push((heading(width), if list == self.focus { plain.bold().underlined() } else { plain.bold() }));
            let first = self.rows[list].saturating_sub(shown[list] / 2).min(counts[list] - shown[list]);
            for at in first..first + shown[list] {
                let (text, style) = match list {
                    QUEUES => (rows::queue(&overview.queues[at], width), plain),
                    NODES => (
                        rows::node(&overview.nodes[at], width),
                        if overview.nodes[at].is_out() { plain.red() } else { plain },
                    ),
                    _ => job_row(at),
                };
                lines.push((text, if list == self.focus && at == self.rows[list] { style.reverse() } else { style }));
            }
        }
        lines
    }

    fn draw(&self) -> io::Result<()> {
        let (width, height) = terminal::size()
            .map(|(columns, rows)| (usize::from(columns).max(1), usize::from(rows).saturating_sub(1)))?;
        let plain = ContentStyle::new();
        let count = self.counts()[self.focus];
        let (mut lines, keys) = match &self.opened {
            Some((_, Details { reasons, output })) => {
                let folded = reasons
                    .iter()
                    .flat_map(|line| Vec::from_iter(Vec::from_iter(line.chars()).chunks(width).map(String::from_iter)));
                let mut lines: Vec<StyledLine> =
                    folded.map(|line| (line, plain.bold())).chain([StyledLine::default()]).collect();
                lines.extend(
                    output[output.len().saturating_sub(height.saturating_sub(lines.len()))..]
                        .iter()
                        .map(|line| (line.clone(), plain)),
                );
                (lines, "Enter or q: back".into())
            }
            None => (
                self.lists(width, height),
                format!(
                    "{} of {count}   Tab: next list   arrows: move   Enter: open the job   q: quit",
                    count.min(self.rows[self.focus] + 1)
                ),
            ),
        };
        lines.resize(height, StyledLine::default());
        lines.push(self.error.clone().map_or((keys, plain.dim()), |error| (error, plain.red().reverse())));
        let mut frame = Vec::new();
        for (row, (text, style)) in lines.into_iter().enumerate() {
            queue!(frame, cursor::MoveTo(0, row as u16), PrintStyledContent(style.apply(fit(&text, width))))?;
        }
        io::stdout().write_all(&frame).and_then(|()| io::stdout().flush())
    }
}

pub fn run(client: Client, filter: Search, snapshot: Snapshot) -> anyhow::Result<()> {
    let (fetched, updates) = channel();
    let (choose, choices) = channel();
    let keys = fetched.clone();
    let signalled = fetched.clone();
    let mut signals = signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGTERM])?;
    let _screen = FullScreen::take()?;
    std::thread::spawn(move || fetch(client, &filter, &choices, &fetched));
    std::thread::spawn(move || signals.forever().try_for_each(|_| signalled.send(Update::Quit)));
    std::thread::spawn(move || {
        while let Ok(event) = event::read() {
            let _ = keys.send(event.as_key_press_event().map_or(Update::Resized, Update::Key));
        }
        keys.send(Update::Quit)
    });
    let mut view = View { snapshot, focus: JOBS, rows: [0; 3], opened: None, error: None };
    loop {
        view.draw()?;
        let opened = |view: &View| view.opened.as_ref().map(|(id, _)| *id);
        let before = opened(&view);
        match updates.recv()? {
            Update::Key(key) if view.press(key) => {}
            Update::Key(_) | Update::Quit => return Ok(()),
            Update::Snapshot(snapshot) => {
                view.error = None;
                view.show(*snapshot)
            }
            Update::Job(id, details) if before == Some(id) => {
                view.opened = Some((id, details));
                view.error = None;
            }
            Update::Error(error) => view.error = Some(error),
            Update::Job(..) | Update::Resized => {}
        }
        if opened(&view) != before {
            choose.send(opened(&view))?;
        }
    }
}
