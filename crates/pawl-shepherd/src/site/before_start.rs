//! The health check, hooks and prologue that run before a job's processes start on a node.
//! They run in a child that is still root.

use crate::launch::environment::Environment;
use crate::launch::login::script::ScriptStart;
use crate::process::owner::Owner;
use crate::record::Spec;
use crate::site::hooks::{Hooks, Tell, tell_wish};
use crate::site::script::ScriptOutput;
use crate::site::{health, prologue};
use pawl_hooks::{HookResult, changed_variables};
use pawl_model::Name;
use pawl_model::job::{Failure, Symptom};
use pawl_model::site::HookEvent;
use serde_json::{Value as Json, json};
use std::ffi::OsStr;

#[derive(Default)]
pub struct BeforeStart {
    pub written: ScriptOutput,
    /// Set or removed by hooks.
    variables: Vec<(String, Option<String>)>,
    /// A program and all its arguments, the zeroth too, in place of the job's shell.
    pub command: Option<(String, Vec<String>)>,
    /// Those that hooks have released with `release_nodes()`.
    pub spare_hosts: Box<[Name]>,
}

fn judge(verdict: &HookResult, may_pass: bool) -> Result<(), Failure> {
    match verdict.refusal.clone() {
        _ if verdict.wants_deletion => {
            Err(Failure::of_job(verdict.refusal.clone().unwrap_or("a hook deleted it".into())))
        }
        Some(why) if !may_pass && !verdict.wants_rerun => Err(Failure::permanent(Symptom::Hook, why)),
        Some(why) => Err(Failure::temporary(Symptom::Hook, why)),
        None if verdict.wants_rerun => Err(Failure::temporary(Symptom::Hook, "a hook requeued it".into())),
        None => Ok(()),
    }
}

impl BeforeStart {
    pub fn for_job(&mut self, spec: &Spec, owner: &Owner, tell: Tell) -> Result<(), Failure> {
        if spec.site.checks_at_start
            && let Some(why) = health::check_health(&spec.site)
        {
            return Err(Failure::of_node(why));
        }
        if spec.hooks.is_empty() {
            return prologue::run_system(spec, "prologue", None, &mut self.written);
        }
        self.run_hooks(spec, owner, &mut Hooks::new(spec, Some(owner)), tell)
    }

    fn run_event(&mut self, hooks: &mut Hooks, event: HookEvent, more: Json, tell: Tell) -> (HookResult, Json) {
        let (verdict, after) = hooks.run(event, more, tell);
        self.written.output += &verdict.output;
        self.written.errors += &verdict.errors;
        (verdict, after)
    }

    fn run_hooks(&mut self, spec: &Spec, owner: &Owner, hooks: &mut Hooks, tell: Tell) -> Result<(), Failure> {
        let before = hooks.job["Variable_List"].clone();
        let has_script = spec.launch.is_first_node() && spec.launch.resumes.is_none();
        hooks.job["_is_before_script"] = has_script.into();
        for event in [HookEvent::ExecjobBegin, HookEvent::ExecjobPrologue] {
            judge(&self.run_event(hooks, event, json!({}), tell).0, true)?;
        }
        self.variables = changed_variables(&before, &hooks.job["Variable_List"]);
        // As in OpenPBS, the hook takes the script's place.
        if !hooks.has(HookEvent::ExecjobPrologue) {
            prologue::run_system(spec, "prologue", None, &mut self.written)?;
        }
        if has_script {
            judge(&self.launch(spec, owner, hooks, tell), false)?;
            self.spare_hosts = serde_json::from_value(hooks.job["_spare_hosts"].take()).unwrap_or_default();
        }
        Ok(())
    }

    /// Hooks may change a task's variables, but not its command, which root never reads.
    pub fn for_task(&mut self, spec: &Spec, owner: &Owner, tell: Tell) -> Result<(), Failure> {
        let verdict = self.launch(spec, owner, &mut Hooks::new(spec, Some(owner)), tell);
        tell_wish(&verdict, spec.launch.run, tell);
        judge(&verdict, false)
    }

    fn launch(&mut self, spec: &Spec, owner: &Owner, hooks: &mut Hooks, tell: Tell) -> HookResult {
        if !hooks.has(HookEvent::ExecjobLaunch) {
            return HookResult::default();
        }
        let text = |word: &OsStr| word.to_string_lossy().into_owned();
        let environment = self.apply(Environment::of(spec, owner));
        let command = ScriptStart::new(spec, &environment.shell).command();
        let variables: Json = environment.variables.iter().map(|(name, value)| (text(name), text(value))).collect();
        let words: Vec<String> = [command.get_program()].into_iter().chain(command.get_args()).map(text).collect();
        let before = json!({ "env": variables, "progname": words[0], "argv": words });
        let (verdict, after) = self.run_event(hooks, HookEvent::ExecjobLaunch, before.clone(), tell);
        if verdict.refusal.is_some() {
            return verdict;
        }
        self.variables.extend(changed_variables(&before["env"], &after["env"]));
        if before["progname"] != after["progname"] || before["argv"] != after["argv"] {
            self.command = serde_json::from_value(json!([after["progname"], after["argv"]])).ok();
        }
        verdict
    }

    pub fn apply(&self, mut environment: Environment) -> Environment {
        for (name, value) in &self.variables {
            match value {
                Some(value) => environment.variables.insert(name.into(), value.into()),
                None => environment.variables.remove(OsStr::new(name)),
            };
        }
        environment
    }
}
