//! When the GPUs are surveyed, and how long that may take.

use super::hardware::{DriverFiles, Hardware};
use super::monitor::{self, Monitor};
use super::survey::Survey;
use std::time::Duration;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep, timeout};

const PERIOD: Duration = Duration::from_secs(1);
/// An agent that starts waits so long for the first survey, and then goes on without GPUs.
const WAIT_AT_START: Duration = Duration::from_secs(5);
/// The GPUs are out of service while a survey takes longer.
const OVERDUE: Duration = Duration::from_secs(10);
/// A monitor is replaced if it takes so much longer again. That doubles each time, as many cold cards are slow to start.
const FIRST_GRACE: Duration = Duration::from_secs(10);
const LONGEST_GRACE: Duration = Duration::from_secs(300);
/// Between one monitor and the next.
const SHORTEST_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const PAUSE_WITHOUT_CARDS: Duration = Duration::from_secs(60);

/// What the agent has made of the surveys so far.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum GpuCondition {
    /// Nothing shows that there are any.
    #[default]
    Absent,
    /// All are in service, and one monitor stays.
    Well,
    /// Some are out of service or not found. NVML is then open only during a survey: it would keep an administrator
    /// from resetting a card, and only sees afresh what has been mended.
    Impaired,
    /// All are in `offline_gpus`. The driver is then left alone, since opening NVML would load it again.
    Withdrawn,
}

#[derive(Clone, Copy, Default)]
pub struct WatchSettings {
    pub condition: GpuCondition,
    pub wants_loads: bool,
}

/// The agent's end of the task that surveys.
pub struct GpuWatch {
    surveys: mpsc::Receiver<Survey>,
    settings: watch::Sender<WatchSettings>,
}

impl GpuWatch {
    /// On a host that runs no jobs, no survey ever comes.
    pub fn start(runs_jobs: bool) -> Self {
        let (sender, surveys) = mpsc::channel(1);
        let (settings, receiver) = watch::channel(WatchSettings::default());
        if runs_jobs {
            tokio::spawn(Watcher { surveys: sender, settings: receiver, grace: FIRST_GRACE }.run());
        }
        Self { surveys, settings }
    }

    pub async fn first_survey(&mut self) -> Option<Survey> {
        timeout(WAIT_AT_START, self.surveys.recv()).await.unwrap_or_else(|_| Some(overdue(WAIT_AT_START)))
    }

    pub async fn next_survey(&mut self) -> Option<Survey> {
        self.surveys.recv().await
    }

    /// To be called after each survey.
    pub fn go_on(&self, settings: WatchSettings) {
        self.settings.send_replace(settings);
    }
}

fn unanswered(why: String) -> Survey {
    Survey::unanswered(why, Hardware::scan())
}

fn overdue(limit: Duration) -> Survey {
    unanswered(format!("the GPU driver did not answer within {} s", limit.as_secs()))
}

struct Watcher {
    surveys: mpsc::Sender<Survey>,
    settings: watch::Receiver<WatchSettings>,
    grace: Duration,
}

impl Watcher {
    /// One monitor after another. The pause between two ends early when a driver comes or goes.
    async fn run(mut self) {
        loop {
            while self.condition() == GpuCondition::Withdrawn {
                sleep(PERIOD).await;
                self.tell(unanswered("not checked while all are listed in offline_gpus".into())).await;
            }
            let files = DriverFiles::read();
            let began = Instant::now();
            let mut were_well = false;
            match Monitor::start() {
                Ok(mut monitor) => {
                    let hardware = Hardware::scan();
                    while self.survey(&mut monitor, &hardware).await && self.condition() == GpuCondition::Well {
                        were_well = true;
                        sleep(PERIOD).await;
                    }
                    monitor.stop().await;
                }
                Err(error) => self.tell(unanswered(format!("{} cannot start: {error}", monitor::NAME))).await,
            }
            let pause = match self.condition() {
                GpuCondition::Withdrawn => Duration::ZERO,
                _ if were_well => PERIOD,
                GpuCondition::Absent => PAUSE_WITHOUT_CARDS,
                _ => (began.elapsed() * 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE),
            };
            let until = Instant::now() + pause;
            while Instant::now() < until {
                sleep(PERIOD).await;
                if DriverFiles::read() != files {
                    break;
                }
            }
        }
    }

    fn condition(&self) -> GpuCondition {
        self.settings.borrow().condition
    }

    /// Returns whether the monitor has answered.
    async fn survey(&mut self, monitor: &mut Monitor, hardware: &Hardware) -> bool {
        let wants_loads = self.settings.borrow().wants_loads;
        let mut asking = std::pin::pin!(monitor.survey(wants_loads));
        let mut answer = timeout(OVERDUE, &mut asking).await;
        if answer.is_err() {
            self.tell(overdue(OVERDUE)).await;
            answer = timeout(self.grace, asking).await;
        }
        match answer {
            Ok(Ok(survey)) => {
                self.tell(Survey { hardware: hardware.clone(), ..survey }).await;
                return true;
            }
            Ok(Err(_)) => self.tell(unanswered("the process that asks the GPU driver died".into())).await,
            Err(_) => self.grace = (self.grace * 2).min(LONGEST_GRACE),
        }
        false
    }

    /// Returns once the agent has taken the survey in.
    async fn tell(&mut self, survey: Survey) {
        self.settings.mark_unchanged();
        if self.surveys.send(survey).await.is_ok() {
            let _ = self.settings.changed().await;
        }
    }
}
