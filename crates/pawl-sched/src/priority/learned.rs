//! The policy that learns how long each user's jobs run. `docs/scheduling.md` says how its constants were chosen.

use pawl_model::Time;
use pawl_model::site::PastRun;

const REMEMBERED: usize = 32;
const HOUR: f64 = 3600.0;
const DAY: f64 = 86_400.0;
/// Shorter runs count as this long.
const SHORTEST: u64 = 10;

/// A user's latest jobs, with one more that has just ended.
pub fn remember(earlier: &[PastRun], latest: PastRun) -> Vec<PastRun> {
    [latest].into_iter().chain(earlier.iter().copied()).take(REMEMBERED).collect()
}

fn fourth_root(number: f64) -> f64 {
    number.sqrt().sqrt()
}

/// A waiting job as this policy sees it.
#[derive(Clone, Copy)]
pub(crate) struct Prediction {
    /// How long it is likely to run.
    pub seconds: f64,
    request: f64,
    /// The fraction of the cluster's CPUs that it asks for.
    width: f64,
    waited: f64,
}

impl Prediction {
    /// Recent jobs with the same request count most. The harmonic mean lets a history of quick failures show.
    pub fn of(past: &[PastRun], request: u64, cpus: u64, all_cpus: u64, waited: Time) -> Self {
        let most = request.max(SHORTEST) as f64;
        let mut weights = 0.1;
        let mut sum = 0.1 * most;
        let mut inverses = 0.1 / most;
        let mut recency = 1.0;
        for PastRun { run_time: ran, walltime: asked, cpus: had } in past {
            let weight = recency * if *asked == request { 1.0 } else { 0.1 } * if *had == cpus { 1.0 } else { 0.25 };
            let ran = ((*ran).max(SHORTEST) as f64).min(most);
            weights += weight;
            sum += weight * ran;
            inverses += weight / ran;
            recency *= 0.7;
        }
        let mean = sum / weights;
        let harmonic = weights / inverses;
        Self {
            seconds: mean * fourth_root(harmonic / mean),
            request: most,
            width: cpus.max(1) as f64 / all_cpus.max(1) as f64,
            waited: waited as f64,
        }
    }

    /// It grows faster for short jobs, and for very narrow or very wide ones. In the end, age alone decides.
    pub fn priority(self) -> f64 {
        let by_width = (1.0 + 8.0 * self.width) / (4.0 * self.width.sqrt());
        let rate = (HOUR / self.seconds).sqrt() * fourth_root(HOUR / self.request) * by_width;
        (self.waited + 6.0 * HOUR) * (rate + self.waited / (5.0 * DAY))
    }

    /// The least is backfilled first.
    pub fn backfill_order(self) -> f64 {
        self.seconds * fourth_root(self.width) / (self.waited + 600.0).sqrt()
    }

    /// How long it is taken to run where it might delay `top_job`. The longer that has waited, the nearer this comes to
    /// the walltime; after four days it is None, and nothing may delay the top job.
    pub fn length(self, top_job: Self) -> Option<u64> {
        let caution = top_job.waited / (4.0 * DAY);
        let optimistic = self.seconds * fourth_root(self.request / self.seconds) * (1.0 + 3.0 * top_job.width)
            / (1.0 + self.waited / HOUR).sqrt();
        (caution < 1.0 && optimistic < self.request)
            .then(|| ((optimistic * libm::pow(self.request / optimistic, caution)).round() as u64).max(1))
    }
}
