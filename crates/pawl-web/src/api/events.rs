//! The stream of what happens to jobs.

use super::Failure;
use crate::caller::TokenHolder;
use crate::error::{Answer, Error};
use axum::http::HeaderMap;
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use futures_util::{StreamExt, stream};
use pawl_model::message::{JobUpdate, UpdateCursor};
use std::convert::Infallible;
use std::time::Duration;

const POLL: Duration = Duration::from_millis(250);

fn with_cursor(kind: &str, cursor: UpdateCursor) -> Event {
    Event::default().event(kind).id(format!("{}-{}", cursor.epoch, cursor.count))
}

/// The events after a cursor, and the cursor for the next call.
async fn news(caller: &TokenHolder, after: Option<UpdateCursor>) -> Answer<(Vec<Event>, UpdateCursor)> {
    let (news, server) =
        caller.ask(move |client, _| Ok((client.job_updates(after)?, client.welcome.server.clone()))).await?;
    let event = |one: &JobUpdate| {
        let id = format!("{}{}.{server}", one.job, if one.is_array { "[]" } else { "" });
        let data = serde_json::json!({"id": id, "user": one.user, "queue": one.queue, "state": one.situation.word(), "time": one.at});
        with_cursor("job", one.cursor).data(data.to_string())
    };
    let mut events = Vec::new();
    if after.is_none() {
        events.push(with_cursor("ready", news.cursor).data("{}"));
    }
    if news.has_gap {
        events.push(Event::default().event("gap").data("{}"));
    }
    events.extend(news.updates.iter().map(event));
    Ok((events, news.cursor))
}

/// Follow the jobs that you may see
///
/// Server-sent events: `ready` first; `job` for each submission and change of state, with `id`, `user`, `queue`,
/// `state` and `time`; and `gap` if some were missed, after which the jobs should be listed again.
#[utoipa::path(
    get,
    path = "/events",
    params(("Last-Event-ID" = Option<String>, Header, description = "Go on after this event")),
    responses((status = OK, body = String, content_type = "text/event-stream"), Failure)
)]
pub async fn events(caller: TokenHolder, headers: HeaderMap) -> Answer<impl IntoResponse> {
    let cursor = |text: &str| {
        text.split_once('-')
            .and_then(|(epoch, count)| Some(UpdateCursor { epoch: epoch.parse().ok()?, count: count.parse().ok()? }))
    };
    let last = headers.get("last-event-id").map(|value| {
        value.to_str().ok().and_then(cursor).ok_or(Error::bad("Last-Event-ID must be the id of an event"))
    });
    let (first, cursor) = news(&caller, last.transpose()?).await?;
    // The stream ends when its token expires or is revoked.
    let rest = stream::unfold((caller, cursor), |(caller, before)| async move {
        let (events, cursor) = news(&caller, Some(before)).await.ok()?;
        if cursor == before {
            tokio::time::sleep(POLL).await;
        }
        Some((stream::iter(events), (caller, cursor)))
    });
    Ok(Sse::new(stream::iter(first).chain(rest.flatten()).map(Ok::<_, Infallible>)).keep_alive(KeepAlive::default()))
}
