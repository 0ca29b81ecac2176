//! The fair share tree.

use super::parts::{self, text};
use super::{View, view};
use crate::caller::TokenHolder;
use maud::html;

const MOST_MEMBERS: usize = 1000;

pub async fn page(caller: TokenHolder) -> View {
    let members = caller.ask(|client, _| Ok(client.shares()?)).await?;
    let part = |millionths: u64, colour| html! { .metered { (parts::bar(millionths as f64 / 1e6, colour)) (format!("{:.1}%", millionths as f64 / 1e4)) } };
    let row = |member: &pawl_model::message::FairShareView| {
        let name = member.path.join(" / ");
        let factor = format!("{:.2}", member.factor as f64 / 1e6);
        vec![
            text(name),
            text(member.kind.word()),
            text(member.shares),
            part(member.due, 1),
            part(member.used, if member.used > member.due { 3 } else { 0 }),
            text(factor),
        ]
    };
    view(html! {
        h1 { "Fair share" }
        p.quiet { "With fair share on, jobs of whoever has used the least of their share go first. Usage decays with time." }
        (parts::table("Shares", &["Member", "+Kind", "+Shares", "Due", "Used", "+Factor"], members.iter().filter(|member| !member.path.is_empty()).take(MOST_MEMBERS).map(row)))
    })
}
