//! The hosts of a wide job, packed so that each of them can be sent the whole list.
//!
//! Hosts are mostly numbered, and their chunks mostly alike. So a name is written as its step from the last one, and
//! the result is deflated: ten thousand hosts in a row take a few hundred bytes.

use flate2::Compression;
use flate2::read::DeflateDecoder;
use flate2::write::DeflateEncoder;
use pawl_model::Name;
use pawl_model::message::HostRanks;
use serde::{Deserialize, Serialize};
use std::io;

#[derive(Serialize, Deserialize)]
enum Host {
    Named(Name),
    /// The last name, with so much added to its last number.
    Step(i64),
}

#[derive(Serialize, Deserialize)]
struct Entry {
    host: Host,
    ranks: u64,
    gpus: Vec<u32>,
}

/// A name around its last run of digits.
struct Numbered<'a> {
    before: &'a str,
    number: i64,
    width: usize,
    after: &'a str,
}

impl<'a> Numbered<'a> {
    fn parse(name: &'a str) -> Option<Self> {
        let through_digits = name.trim_end_matches(|c: char| !c.is_ascii_digit());
        let before = through_digits.trim_end_matches(|c: char| c.is_ascii_digit());
        let digits = &through_digits[before.len()..];
        Some(Self { before, number: digits.parse().ok()?, width: digits.len(), after: &name[through_digits.len()..] })
    }
}

fn stepped(last: &str, step: i64) -> Option<String> {
    let Numbered { before, number, width, after } = Numbered::parse(last)?;
    Some(format!("{before}{:0width$}{after}", number.checked_add(step)?))
}

fn step_between(last: &str, next: &str) -> Option<i64> {
    let step = Numbered::parse(next)?.number - Numbered::parse(last)?.number;
    (stepped(last, step)? == next).then_some(step)
}

pub fn pack(list: &[HostRanks]) -> Vec<u8> {
    let mut entries = Vec::with_capacity(list.len());
    let mut last = "";
    for HostRanks { host, ranks, gpus } in list {
        let written = step_between(last, host).map_or_else(|| Host::Named(host.clone()), Host::Step);
        entries.push(Entry { host: written, ranks: *ranks, gpus: gpus.clone() });
        last = host;
    }
    let plain = rmp_serde::to_vec(&entries).expect("names and numbers can be encoded");
    let mut encoder = DeflateEncoder::new(Vec::new(), Compression::default());
    io::Write::write_all(&mut encoder, &plain).and_then(|()| encoder.finish()).expect("memory can be written")
}

pub fn unpack(packed: &[u8]) -> io::Result<Vec<HostRanks>> {
    let plain = io::BufReader::new(DeflateDecoder::new(packed));
    let entries: Vec<Entry> = rmp_serde::from_read(plain).map_err(io::Error::other)?;
    let mut list = Vec::<HostRanks>::with_capacity(entries.len());
    for Entry { host, ranks, gpus } in entries {
        let host = match host {
            Host::Named(name) => name,
            Host::Step(step) => {
                list.last().and_then(|last| stepped(&last.host, step)).ok_or(io::ErrorKind::InvalidData)?.into()
            }
        };
        list.push(HostRanks { host, ranks, gpus });
    }
    Ok(list)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(names: impl IntoIterator<Item = String>) -> Vec<HostRanks> {
        names.into_iter().map(|name| HostRanks { host: name.into(), ranks: 64, gpus: vec![0, 1] }).collect()
    }

    #[test]
    fn any_names_come_back_as_they_were() {
        let names = "n9 n10 n9 n009 n010 n2 head a1b2.ib a1b3.ib a2b3.ib 7 8 n99999999999999999999 n0 n0 é1 é2";
        let mut list = list(names.split(' ').map(String::from));
        list[3] = HostRanks { ranks: 1, gpus: Vec::new(), ..list[3].clone() };
        assert_eq!(unpack(&pack(&list)).unwrap(), list);
        assert!(unpack(b"not a list").is_err());
    }

    #[test]
    fn ten_thousand_hosts_take_less_than_a_job_s_variables() {
        let in_a_row = list((1..=10_000).map(|number| format!("node{number}.example.org")));
        let scattered = list((1..30_000_u64).filter(|n| n * n * n % 10_007 % 3 == 0).map(|n| format!("c{n:05}")));
        for (list, most) in [(in_a_row, 1000), (scattered, 10_000)] {
            let packed = pack(&list);
            assert!(packed.len() < most, "{}", packed.len());
            assert_eq!(unpack(&packed).unwrap(), list);
        }
    }
}
