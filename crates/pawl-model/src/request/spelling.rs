//! The syntax of `select=`, `nodes=` and `place=`.

use super::{Chunk, Demand, RequestContext, ScatterOver, Spread, Term};
use crate::attribute::{Resource, Role};
use crate::bounds;
use crate::fault::{Cause, Fault};
use crate::value::{Kind, Value};
use std::collections::HashSet;

/// How a job wants to share its GPUs among its own processes. Each GPU goes to one job in any case.
const GPU_MODES: [&str; 6] = ["shared", "default", "exclusive", "exclusive_process", "exclusive_thread", "reseterr"];

/// Not a resource: while a chunk is read, it stands for as many CPUs and ranks.
pub(super) const PPN: &str = "ppn";

impl RequestContext<'_> {
    pub(super) fn term(&self, name: impl AsRef<str>, value: Value) -> Term {
        let name = name.as_ref();
        Term { name: name.into(), value, role: self.catalog.role(name) }
    }

    pub(super) fn read_select(&self, text: &str) -> Result<Vec<Chunk>, Fault> {
        read_parts("select", text, |chunk, field| match field.split_once('=') {
            Some((name, value)) => self.read_term("select", chunk, name, value),
            None => Err(malformed("select", text)),
        })
    }

    pub(super) fn read_nodes(&self, text: &str, demand: &mut Demand) -> Result<(), Fault> {
        let mut pieces = text.split('#');
        demand.chunks =
            read_parts("nodes", pieces.next().unwrap_or(text), |chunk, field| match field.split_once('=') {
                Some((name, value)) => self.read_term("nodes", chunk, name, value),
                None => self.read_word(chunk, field),
            })?;
        let mut seen = HashSet::new();
        for suffix in pieces.filter(|suffix| seen.insert(*suffix)) {
            if suffix == "excl" {
                demand.exclusive = true;
                continue;
            }
            for chunk in &mut demand.chunks {
                self.read_word(chunk, suffix)?;
            }
        }
        Ok(())
    }

    /// A node's name, a property, a boolean resource or a GPU mode.
    pub(super) fn read_word(&self, chunk: &mut Chunk, word: &str) -> Result<(), Fault> {
        if (self.is_property)(word) {
            chunk.properties.push(word.into());
        } else if (self.is_node)(word) {
            return self.read_term("nodes", chunk, Resource::Host.name(), word);
        } else if self.catalog.find(word) == Some((Kind::Flag, Role::Needs)) {
            return self.read_term("nodes", chunk, word, "true");
        } else if !GPU_MODES.contains(&word) {
            return Err(
                Fault::new(Cause::Unplaceable, format!("no node has the name or property {word:?}")).about(word)
            );
        }
        Ok(())
    }

    fn read_term(&self, list: &str, chunk: &mut Chunk, name: &str, text: &str) -> Result<(), Fault> {
        let name = if Resource::Gpus.is(name) { Resource::Ngpus.name() } else { name };
        if name == PPN {
            let kind = Kind::Between(1, bounds::SLOTS as i64);
            let value =
                kind.parse(text).ok_or_else(|| kind.refusal(PPN, text).about(format!("Resource_List.{list}")))?;
            chunk.terms.push(self.term(PPN, value));
        } else if self.catalog.find(name).is_none()
            && (self.is_property)(name)
            && crate::value::parse_flag(text) == Some(true)
        {
            chunk.properties.push(name.into());
        } else {
            let value = self.catalog.parse(list, name, text.trim_matches(['"', '\'']))?;
            if !self.catalog.role(name).is_in_chunk() {
                let hint = format!("{name} belongs to the whole job: give it outside {list}, as -l {name}={text}");
                return Err(Fault::new(Cause::NotInChunk, hint).about(name));
            }
            chunk.terms.push(self.term(name, value));
        }
        if chunk.terms.iter().filter(|term| *term.name == *name).count() > 1 {
            return Err(Fault::new(Cause::RepeatedInChunk, format!("one chunk names {name} twice")).about(name));
        }
        Ok(())
    }

    /// Turns `ppn=P` into P cores and P ranks.
    pub(super) fn expand_ppn(&self, list: &str, chunk: &mut Chunk) -> Result<(), Fault> {
        let Some(position) = chunk.terms.iter().position(|term| *term.name == *PPN) else { return Ok(()) };
        let ppn = chunk.terms.remove(position).value;
        for name in [Resource::Ncpus, Resource::Mpiprocs].map(Resource::name) {
            match chunk.get(name) {
                Some(other) if *other != ppn => {
                    let hint = format!("ppn={ppn} contradicts {name}={other}: ppn sets both cores and ranks");
                    return Err(Fault::new(Cause::BadValue, hint).about(format!("Resource_List.{list}")));
                }
                Some(_) => {}
                None if Resource::Ncpus.is(name) => chunk.terms.insert(0, self.term(name, ppn.clone())),
                None => chunk.terms.push(self.term(name, ppn.clone())),
            }
        }
        Ok(())
    }

    pub(super) fn read_place(&self, text: &str, demand: &mut Demand) -> Result<(), Fault> {
        let bad = || {
            Fault::bad_value("place", text, "free, pack or scatter, then :excl, :shared or :group=RESOURCE")
                .about("Resource_List.place")
        };
        let mut spread = None;
        let mut exclusive = None;
        let mut group = None;
        for word in text.split(':') {
            let repeated = match word.to_ascii_lowercase().as_str() {
                "free" => spread.replace(Spread::Free).is_some(),
                "pack" => spread.replace(Spread::Pack).is_some(),
                "scatter" => {
                    demand.scatter_over = ScatterOver::Hosts;
                    spread.replace(Spread::Scatter).is_some()
                }
                "vscatter" => {
                    demand.scatter_over = ScatterOver::Vnodes;
                    spread.replace(Spread::Scatter).is_some()
                }
                "excl" => exclusive.replace(true).is_some(),
                "exclhost" => {
                    demand.whole_hosts = true;
                    exclusive.replace(true).is_some()
                }
                "shared" => exclusive.replace(false).is_some(),
                _ => {
                    let resource = word.strip_prefix("group=").ok_or_else(bad)?;
                    self.catalog.kind("place", resource)?;
                    group.replace(resource.into()).is_some()
                }
            };
            if repeated {
                return Err(bad());
            }
        }
        demand.spread = spread.unwrap_or(demand.spread);
        demand.exclusive |= exclusive == Some(true);
        demand.shared = exclusive == Some(false);
        demand.group = group;
        Ok(())
    }
}

fn malformed(list: &str, text: &str) -> Fault {
    let expected =
        if Resource::Select.is(list) { "[N:]resource=value[:...][+...]" } else { "N[:ppn=P][:property][+...]" };
    Fault::bad_value(list, text, expected).about(format!("Resource_List.{list}"))
}

/// Reads `[N:]field:field+...`.
fn read_parts(
    list: &str,
    text: &str,
    mut read_field: impl FnMut(&mut Chunk, &str) -> Result<(), Fault>,
) -> Result<Vec<Chunk>, Fault> {
    let mut chunks = Vec::new();
    for part in split_outside_quotes(text, '+') {
        let mut chunk = Chunk { count: 1, ..Chunk::default() };
        for (position, field) in split_outside_quotes(part, ':').map(str::trim).enumerate() {
            if field.is_empty() || field.starts_with('-') {
                return Err(malformed(list, text));
            } else if position == 0 && field.bytes().all(|byte| byte.is_ascii_digit()) {
                let count = field.parse().unwrap_or(u64::MAX);
                bounds::check("the number of chunks", count, bounds::CHUNKS)?;
                chunk.count =
                    u32::try_from(count).ok().filter(|count| *count > 0).ok_or_else(|| malformed(list, text))?;
            } else {
                read_field(&mut chunk, field)?;
            }
        }
        chunks.push(chunk);
    }
    Ok(chunks)
}

fn split_outside_quotes(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let mut quote = None;
    text.split(move |c: char| {
        if quote == Some(c) {
            quote = None;
        } else if quote.is_none() && matches!(c, '"' | '\'') {
            quote = Some(c);
        }
        quote.is_none() && c == separator
    })
}
