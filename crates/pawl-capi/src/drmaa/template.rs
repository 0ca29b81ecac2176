//! A job template, and the submission that it stands for.

use super::{Answer, Code, Error};
use pawl_client::submitter::Submitter;
use pawl_dialect::qsub::{Script, words};
use pawl_model::Time;
use pawl_model::attribute::Edit;
use pawl_model::message::Submission;
use pawl_model::value::{parse_duration, parse_flag};
use pawl_wire::Welcome;
use std::collections::HashMap;

pub const SCALARS: &[&str] = &[
    "drmaa_remote_command",
    "drmaa_js_state",
    "drmaa_wd",
    "drmaa_job_category",
    "drmaa_native_specification",
    "drmaa_block_email",
    "drmaa_start_time",
    "drmaa_job_name",
    "drmaa_input_path",
    "drmaa_output_path",
    "drmaa_error_path",
    "drmaa_join_files",
    "drmaa_wct_hlimit",
    "drmaa_duration_hlimit",
];
pub const VECTORS: &[&str] = &["drmaa_v_argv", "drmaa_v_env", "drmaa_v_email"];

const INDEX: &str = "$drmaa_incr_ph$";

#[derive(Default)]
pub struct Template(HashMap<&'static str, Vec<String>>);

/// `[[[[CC]YY/]MM/]DD] hh:mm[:ss] [{-|+}UU:uu]`
fn start_time(text: &str) -> Option<Time> {
    let (local, offset) = text.split_at(text.find(['+', '-']).unwrap_or(text.len()));
    let (date, time) = local.trim().rsplit_once(' ').unwrap_or(("", local.trim()));
    let digits = date.trim().replace('/', "") + &time.replacen(':', "", 1).replace(':', ".");
    let time = pawl_dialect::clock::parse(&digits, pawl_host::now())?;
    let Some((sign, offset)) = offset.split_at_checked(1) else { return Some(time) };
    let east = i64::from(u16::try_from(parse_duration(offset.trim())?).ok()?) * if sign == "-" { -60 } else { 60 };
    Some(time + i64::from(pawl_host::log::local(time).offset().seconds()) - east)
}

/// Quotes text as one shell word, in which only the placeholder for the array index is expanded.
fn word(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''").replace(INDEX, r#"'"$PBS_ARRAY_INDEX"'"#))
}

fn known(names: &[&'static str], name: &str) -> Answer<&'static str> {
    let unknown =
        || Error(Code::InvalidArgument, format!("{name:.80} is not an attribute of this kind that Pawl supports"));
    names.iter().copied().find(|known| *known == name).ok_or_else(unknown)
}

impl Template {
    /// `names` is `SCALARS` or `VECTORS`.
    pub fn set(&mut self, names: &[&'static str], name: &str, values: Vec<String>) -> Answer<()> {
        let name = known(names, name)?;
        for value in values.iter().filter(|value| !value.is_empty()) {
            let (is_valid, code) = match name {
                "drmaa_js_state" => (["drmaa_active", "drmaa_hold"].contains(&value.as_str()), Code::BadValue),
                "drmaa_block_email" | "drmaa_join_files" => (parse_flag(value).is_some(), Code::BadValue),
                "drmaa_start_time" => (start_time(value).is_some(), Code::BadFormat),
                "drmaa_wct_hlimit" | "drmaa_duration_hlimit" => (parse_duration(value).is_some(), Code::BadFormat),
                "drmaa_v_env" => (value.find('=').is_some_and(|at| at > 0), Code::BadFormat),
                _ => continue,
            };
            if !is_valid {
                return Err(Error(code, format!("{name} cannot be {value:.80}")));
            }
        }
        self.0.insert(name, values);
        Ok(())
    }

    pub fn get(&self, names: &[&'static str], name: &str) -> Answer<&[String]> {
        known(names, name).map(|name| self.list(name))
    }

    fn list(&self, name: &str) -> &[String] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }

    fn text(&self, name: &str) -> Option<&str> {
        self.list(name).first().map(String::as_str).filter(|text| !text.is_empty())
    }

    /// The job runs in `drmaa_wd`, or else in the caller's folder. A category is taken for a queue.
    pub(super) fn submission(&self, welcome: &Welcome, bulk: Option<[i32; 3]>) -> Answer<Submission> {
        let command =
            self.text("drmaa_remote_command").ok_or(Error(Code::Denied, "drmaa_remote_command is not set".into()))?;
        let home = std::env::var("HOME").unwrap_or_default();
        let here = crate::current_folder();
        let anchored = |base: &str, path: &str| {
            let path = path.replace("$drmaa_hd_ph$", &home).replace("$drmaa_wd_ph$", base);
            if path.starts_with('/') { path } else { format!("{base}/{path}") }
        };
        let folder = self.text("drmaa_wd").map_or(here.clone(), |folder| anchored(&here, folder));
        let path = |name| {
            let (host, path) = self.text(name).map(|text| text.split_once(':').unwrap_or(("", text)))?;
            Some((if host.is_empty() { String::new() } else { format!("{host}:") }, anchored(&folder, path)))
        };
        let output = |name| path(name).map(|(host, path)| host + &path.replace(INDEX, "^array_index^"));
        let is_on = |name| self.text(name).and_then(parse_flag) == Some(true);
        if bulk.is_some_and(|[first, last, step]| first < 0 || last < first || step < 1) {
            return Err(Error(
                Code::InvalidArgument,
                "the indices must rise from 0 or more, by a step of 1 or more".into(),
            ));
        }
        let valued = [
            ("-o", output("drmaa_output_path")),
            ("-e", output("drmaa_error_path")),
            ("-j", is_on("drmaa_join_files").then(|| "oe".into())),
            ("-q", self.text("drmaa_job_category").map(String::from)),
            (
                "-l",
                self.text("drmaa_wct_hlimit")
                    .or(self.text("drmaa_duration_hlimit"))
                    .map(|time| format!("walltime={time}")),
            ),
            ("-M", self.text("drmaa_v_email").map(|_| self.list("drmaa_v_email").join(","))),
            (
                "-m",
                is_on("drmaa_block_email")
                    .then_some("n")
                    .or(self.text("drmaa_v_email").and(Some("ae")))
                    .map(String::from),
            ),
            ("-J", bulk.map(|[first, last, step]| format!("{first}-{last}:{step}"))),
        ];
        let mut options = vec!["-C".into(), String::new()];
        options.extend(valued.into_iter().filter_map(|(flag, value)| Some([flag.into(), value?])).flatten());
        if self.text("drmaa_js_state") == Some("drmaa_hold") {
            options.push("-h".into());
        }
        let native = words::split(self.text("drmaa_native_specification").unwrap_or_default(), false);
        options.extend(native.map_err(|why| Error(Code::Denied, format!("drmaa_native_specification: {why}")))?);

        let words = [command].into_iter().chain(self.list("drmaa_v_argv").iter().map(String::as_str)).map(word);
        let input = path("drmaa_input_path").map(|(_, path)| format!(" <{}", word(&path))).unwrap_or_default();
        let contents = format!("#!/bin/sh\ncd {} && exec {}{input}\n", word(&folder), Vec::from_iter(words).join(" "))
            .into_bytes();
        let name = Some(self.text("drmaa_job_name").map_or(command.into(), |name| name.replace('/', "_")));
        let variables = Vec::from_iter(std::env::vars_os());
        let submitter = Submitter {
            welcome,
            dialect: welcome.dialect,
            folder: if folder.contains(INDEX) { &here } else { &folder },
            variables: &variables,
        };
        let mut submission = submitter.draft(&options, Script { name, contents })?.submission;
        if let Some(time) = self.text("drmaa_start_time").and_then(start_time) {
            submission.edits.push(Edit::set("Execution_Time", time.to_string()));
        }
        let variables = &mut std::sync::Arc::make_mut(&mut submission.payload).variables;
        for (name, value) in self.list("drmaa_v_env").iter().filter_map(|pair| pair.split_once('=')) {
            variables.retain(|(known, _)| **known != name.as_bytes());
            variables.push((name.as_bytes().to_vec().into(), value.as_bytes().to_vec().into()));
        }
        Ok(submission)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_start_time_heeds_its_offset() {
        assert_eq!(start_time("2030/01/31 12:00 +00:00"), Some(1_896_091_200));
        assert_eq!(start_time("2030/01/31 12:00:30 -01:30"), Some(1_896_091_200 + 5430));
        assert_eq!(["noon", "12:00 +", "25:00"].map(start_time), [None; 3]);
    }
}
