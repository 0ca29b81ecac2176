//! The site's health check, `$node_check_script`.

use super::script;
use crate::config::SiteConfig;

/// What the check says is wrong, by a line that starts with ERROR or by failing. None if the node is healthy.
pub fn check_health(site: &SiteConfig) -> Option<String> {
    let result = script::run_trusted(script::trusted(site.health_check.as_ref()?), site.seconds());
    let line = result.written.output.lines().find(|line| line.starts_with("ERROR")).map(|line| format!("{line:.256}"));
    line.or_else(|| result.failure().map(|why| format!("ERROR the health check {why}")))
}
