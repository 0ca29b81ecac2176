//! Nodes, queues and reservations.

use super::jobs::{Created, token};
use super::{Failure, Page, page_size};
use crate::caller::TokenHolder;
use crate::error::{Answer, Error};
use axum::Json;
use axum::extract::{Path, Query};
use axum::http::{HeaderMap, StatusCode};
use pawl_client::overview::{self, Overview};
use pawl_client::records::{NodeRecord, QueueRecord, ReservationRecord};
use pawl_model::attribute::{Edit, Object, Operation};
use pawl_model::fault::{Cause, Fault};
use pawl_model::message::{Command, Reply, ReservationRequest, Verb};
use pawl_wire::ClientError;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Paging {
    /// The `next` of the page before.
    after: Option<String>,
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
}

impl Paging {
    fn cut<T>(self, mut items: Vec<T>, name: fn(&T) -> &String) -> Answer<Json<Page<T>>> {
        let most = page_size(self.limit)?;
        items.retain(|item| Some(name(item)) > self.after.as_ref());
        items.sort_by(|one, other| name(one).cmp(name(other)));
        let next = (items.len() > most).then(|| name(&items[most - 1]).clone());
        items.truncate(most);
        Ok(Json(Page { items, next }))
    }
}

/// The nodes, by name
#[utoipa::path(get, path = "/nodes", params(Paging), responses((status = OK, body = Page<NodeRecord>), Failure))]
pub async fn list_nodes(caller: TokenHolder, Query(paging): Query<Paging>) -> Answer<Json<Page<NodeRecord>>> {
    paging.cut(caller.ask(|client, _| Ok(Overview::take(client)?.nodes)).await?, |node| &node.name)
}

/// One node
#[utoipa::path(get, path = "/nodes/{name}", params(("name" = String, Path, example = "n1")), responses((status = OK, body = NodeRecord), Failure))]
pub async fn show_node(caller: TokenHolder, Path(name): Path<String>) -> Answer<Json<NodeRecord>> {
    caller.ask(move |client, _| Ok(overview::node(client, &name)?)).await.map(Json)
}

async fn set_node(caller: TokenHolder, name: String, edits: Vec<Edit>) -> Answer<StatusCode> {
    caller
        .ask(|client, _| Ok(client.change(Command::Manage { verb: Verb::Set, object: Object::Node, name, edits })?))
        .await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Drain {
    reason: Option<String>,
}

/// Start no more jobs on a node; those that run go on. For operators
#[utoipa::path(post, path = "/nodes/{name}/drain", params(("name" = String, Path)), responses((status = NO_CONTENT), Failure))]
pub async fn drain(
    caller: TokenHolder,
    Path(name): Path<String>,
    Json(Drain { reason }): Json<Drain>,
) -> Answer<StatusCode> {
    let comment = reason.filter(|reason| !reason.is_empty()).map(|reason| Edit::set("comment", reason));
    set_node(caller, name, [Edit::new("state", Operation::Add, "offline")].into_iter().chain(comment).collect()).await
}

/// Let a node take jobs again, and clear its comment. For operators
#[utoipa::path(post, path = "/nodes/{name}/resume", params(("name" = String, Path)), responses((status = NO_CONTENT), Failure))]
pub async fn resume(caller: TokenHolder, Path(name): Path<String>) -> Answer<StatusCode> {
    set_node(caller, name, vec![Edit::new("state", Operation::Remove, "offline"), Edit::unset("comment")]).await
}

/// The queues, by name
#[utoipa::path(get, path = "/queues", params(Paging), responses((status = OK, body = Page<QueueRecord>), Failure))]
pub async fn list_queues(caller: TokenHolder, Query(paging): Query<Paging>) -> Answer<Json<Page<QueueRecord>>> {
    paging.cut(caller.ask(|client, _| Ok(Overview::take(client)?.queues)).await?, |queue| &queue.name)
}

/// The reservations, by id
#[utoipa::path(get, path = "/reservations", params(Paging), responses((status = OK, body = Page<ReservationRecord>), Failure))]
pub async fn list_reservations(
    caller: TokenHolder,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<ReservationRecord>>> {
    paging.cut(
        caller.ask(|client, _| Ok(client.reservations()?.iter().map(ReservationRecord::of).collect())).await?,
        |reservation| &reservation.id,
    )
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewReservation {
    start: i64,
    end: i64,
    #[schema(example = "2:ncpus=4")]
    select: String,
    name: Option<String>,
}

/// Reserve nodes for a time
#[utoipa::path(
    post,
    path = "/reservations",
    params(("Idempotency-Key" = Option<String>, Header, description = "As for a job")),
    responses((status = CREATED, body = Created), Failure)
)]
pub async fn reserve(
    caller: TokenHolder,
    headers: HeaderMap,
    Json(wanted): Json<NewReservation>,
) -> Answer<(StatusCode, Json<Created>)> {
    let token = token(&caller, &headers, &wanted)?;
    let edits = [Edit::set("Resource_List.select", wanted.select)]
        .into_iter()
        .chain(wanted.name.map(|name| Edit::set("Reserve_Name", name)));
    let request = ReservationRequest {
        times: vec![(wanted.start, wanted.end)],
        edits: edits.collect(),
        ..ReservationRequest::default()
    };
    match caller.ask(move |client, _| Ok(client.change_with(token, Command::Reserve(Box::new(request)))?)).await? {
        Reply::Reserved { name, denied: None } => {
            Ok((StatusCode::CREATED, Json(Created { id: name.to_string(), warnings: Vec::new() })))
        }
        Reply::Reserved { denied: Some(why), .. } => Err(Fault::new(Cause::NoRoom, why).into()),
        _ => Err(Error::from(ClientError::misunderstanding())),
    }
}

/// Delete a reservation and its jobs
#[utoipa::path(delete, path = "/reservations/{id}", params(("id" = String, Path)), responses((status = NO_CONTENT), Failure))]
pub async fn delete_reservation(caller: TokenHolder, Path(id): Path<String>) -> Answer<StatusCode> {
    caller.ask(|client, _| Ok(client.change(Command::DeleteReservation(id))?)).await?;
    Ok(StatusCode::NO_CONTENT)
}
