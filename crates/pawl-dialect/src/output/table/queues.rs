//! `qstat -q`, `-Q` and `-B`.

use super::{BLANK, SizeUnit, starred};
use crate::Audience;
use crate::status::cluster::{server_state, state_counts, total};
use pawl_model::Dialect;
use pawl_model::attribute::{QueueKey, ServerKey};
use pawl_model::message::{QueueView, ServerView, StateCounts};

/// Queued, running, held, waiting, in transit and exiting.
fn columns(counts: StateCounts) -> String {
    [counts.queued, counts.running, counts.held, counts.deferred, 0, counts.exiting]
        .map(|count| format!(" {count:5}"))
        .concat()
}

pub fn server(view: &ServerView, dialect: Dialect) -> String {
    let header = dialect.pick(
        "Server             Max   Tot   Que   Run   Hld   Wat   Trn   Ext Status\n\
         ---------------- ----- ----- ----- ----- ----- ----- ----- ----- -----------",
        "Server             Max   Tot   Que   Run   Hld   Wat   Trn   Ext   Com Status    \n\
         ----------------   ---   ---   ---   ---   ---   ---   ---   ---   --- ----------",
    );
    let counts = state_counts(&view.load, dialect);
    let most = view.server.settings.get(ServerKey::MAX_RUNNING).unwrap_or(0);
    let complete = dialect.pick(String::new(), format!(" {:5}", counts.complete));
    format!(
        "{header}\n{:16} {most:5} {:5}{}{complete} {:10}\n",
        view.server.name,
        total(counts),
        columns(counts),
        server_state(view)
    )
}

pub fn summary(views: &[QueueView], dialect: Dialect) -> String {
    let mut text = String::from(dialect.pick(
        "Queue              Max   Tot Ena Str   Que   Run   Hld   Wat   Trn   Ext Type\n\
         ---------------- ----- ----- --- --- ----- ----- ----- ----- ----- ----- ----\n",
        "Queue              Max    Tot   Ena   Str   Que   Run   Hld   Wat   Trn   Ext T   Cpt\n\
         ----------------   ---   ----    --    --   ---   ---   ---   ---   ---   --- -   ---\n",
    ));
    for QueueView { queue, load, .. } in views {
        let counts = state_counts(load, dialect);
        let most = queue.settings.get(QueueKey::MAX_RUNNING).unwrap_or(0);
        let [enabled, started] =
            [QueueKey::ENABLED, QueueKey::STARTED].map(|name| if queue.settings.is_on(name) { "yes" } else { "no" });
        let name = &queue.name;
        let all = total(counts);
        let columns = columns(counts);
        let kind = queue.settings.get(QueueKey::QUEUE_TYPE).unwrap_or("not defined");
        text += &match dialect {
            Dialect::OpenPbs => {
                format!("{name:16} {most:5} {all:5} {enabled:>3} {started:>3}{columns} {}\n", starred(kind, 4))
            }
            Dialect::Torque => format!(
                "{name:16} {most:5} {all:6} {enabled:>5} {started:>5}{columns} {kind:.1} {:5}\n",
                counts.complete
            ),
        };
    }
    text
}

pub fn limits(views: &[QueueView], audience: &Audience, unit: SizeUnit) -> String {
    let dialect = audience.dialect;
    let header = dialect.pick(
        "Queue            Memory CPU Time Walltime Node   Run   Que   Lm  State\n\
         ---------------- ------ -------- -------- ---- ----- ----- ----  -----",
        "Queue            Memory CPU Time Walltime Node  Run Que Lm  State\n\
         ---------------- ------ -------- -------- ----  --- --- --  -----",
    );
    let mut text = format!("\nserver: {}\n\n{header}\n", audience.server);
    let (node_width, count_width, limit_width) = dialect.pick((4, 5, 4), (5, 3, 2));
    let mut all_running = 0;
    let mut all_waiting = 0;
    for QueueView { queue, load, .. } in views {
        let counts = state_counts(load, dialect);
        let maxima = queue.settings.get(QueueKey::RESOURCES_MAX);
        let running = counts.running + counts.exiting;
        let waiting = counts.queued + counts.held + counts.deferred;
        all_running += running;
        all_waiting += waiting;
        let memory = maxima.get("mem").map_or("  --  ".into(), |size| unit.show(size));
        let [cput, walltime] =
            ["cput", "walltime"].map(|name| maxima.get(name).map_or("   --   ".into(), ToString::to_string));
        let nodes = maxima.get("nodect").map_or(BLANK.into(), ToString::to_string);
        let limit = queue.settings.value(QueueKey::MAX_RUNNING).map_or("--".into(), ToString::to_string);
        let enabled = if queue.settings.is_on(QueueKey::ENABLED) { 'E' } else { 'D' };
        let started = if queue.settings.is_on(QueueKey::STARTED) { 'R' } else { 'S' };
        text += &format!(
            "{:16} {memory:>6.6} {cput:>8.8} {walltime:>8.8} {nodes:>node_width$} {running:count_width$} \
             {waiting:count_width$} {limit:>limit_width$}   {enabled} {started}\n",
            queue.name
        );
    }
    text + &format!("{0:47}----- -----\n{0:47}{all_running:5} {all_waiting:5}\n", "")
}
