//! Fair share, for `diagnose -f` and `pbsfs`.

use crate::printable;
use pawl_model::message::FairShareView;

pub fn name(member: &FairShareView) -> String {
    member.path.last().filter(|name| !name.is_empty()).map_or("[NONE]".into(), |name| printable(name).into())
}

fn percent(millionths: u64) -> f64 {
    millionths as f64 / 10_000.0
}

pub fn diagnose(members: &[FairShareView]) -> String {
    let row = |member: &FairShareView| {
        let label = format!("{:1$}{2} {3}", "", 2 * (member.path.len() - 1), member.kind.word(), name(member));
        format!(
            "{label:28} {:7.2} {:7.2} {:7} {:14}\n",
            percent(member.used),
            percent(member.due),
            member.shares,
            member.usage
        )
    };
    format!(
        "FairShare Information\n\n{:28} {:>7} {:>7} {:>7} {:>14}\n{}",
        "",
        "%",
        "Target",
        "Shares",
        "Usage",
        members.iter().map(row).collect::<String>()
    )
}

/// Members are numbered from 1 in their order, and the root is 0.
fn parent(members: &[FairShareView], position: usize) -> usize {
    members[..position]
        .iter()
        .rposition(|other| other.path.len() < members[position].path.len())
        .map_or(0, |parent| parent + 1)
}

pub fn list(members: &[FairShareView], units: &str) -> String {
    let row = |name: &str, numbers: [i64; 4], due: u64| {
        format!(
            "{name:10}: Grp: {:<5}  cgrp: {:<5} Shares: {:<6} Usage: {:<6} Perc: {:6.3}%\n",
            numbers[0],
            numbers[1],
            numbers[2],
            numbers[3],
            percent(due)
        )
    };
    let all: u64 = members.iter().filter(|member| member.path.len() == 1).map(|member| member.usage).sum();
    let rows = members.iter().enumerate().map(|(position, member)| {
        row(
            &name(member),
            [parent(members, position) as i64, position as i64 + 1, member.shares as i64, member.usage as i64],
            member.due,
        )
    });
    format!(
        "Fairshare usage units are in: {units}\n{}{}",
        row("TREEROOT", [-1, 0, -1, all as i64], 1_000_000),
        rows.collect::<String>()
    )
}

pub fn tree(members: &[FairShareView]) -> String {
    let row = |(member, number): (&FairShareView, usize)| {
        format!("{:1$}{2}({number})\n", "", 4 * member.path.len(), name(member))
    };
    "TREEROOT(0)\n".to_owned() + &members.iter().zip(1..).map(row).collect::<String>()
}

pub fn one(members: &[FairShareView], position: usize, units: &str) -> String {
    let member = &members[position];
    let rows = [
        ("Resgroup", parent(members, position).to_string()),
        ("cresgroup", (position + 1).to_string()),
        ("Shares", member.shares.to_string()),
        ("Percentage", format!("{:.6}%", percent(member.due))),
        ("fairshare_tree_usage", format!("{:.6}", member.used as f64 / 1e6)),
        ("fairshare_factor", format!("{:.6}", member.factor as f64 / 1e6)),
        ("usage", format!("{} ({units})", member.usage)),
    ];
    format!(
        "fairshare entity: {}\n{}",
        name(member),
        rows.iter().map(|(title, value)| format!("{title:24}: {value}\n")).collect::<String>()
    )
}
