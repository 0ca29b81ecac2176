//! The REST API, and the OpenAPI document that is made from its routes.

mod cluster;
mod events;
pub mod jobs;
mod session;

use crate::Web;
use crate::error::{Answer, Error};
use axum::{Json, Router};
use pawl_model::bounds;
use std::sync::Arc;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::{IntoResponses, OpenApi, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

#[derive(OpenApi)]
#[openapi(
    info(title = "Pawl", description = "`pawl login --token NAME` makes a token. Times are seconds since 1970, and sizes are bytes."),
    components(schemas(Error)),
    security(("token" = []))
)]
struct Document;

/// What any route may answer.
#[derive(IntoResponses)]
#[expect(dead_code, reason = "it only describes")]
enum Failure {
    /// The request is refused
    #[response(status = "4XX")]
    Refused(Error),
    /// The server or the job's node cannot be reached
    #[response(status = 503)]
    Unreachable(Error),
}

#[derive(serde::Serialize, ToSchema)]
pub struct Page<T> {
    items: Vec<T>,
    /// Give it as `after` for the next page. It is null on the last.
    next: Option<String>,
}

fn page_size(limit: Option<usize>) -> Answer<usize> {
    let limit = limit.unwrap_or(100);
    if !(1..=bounds::PAGE).contains(&limit) {
        return Err(Error::bad(format!("limit must be from 1 to {}", bounds::PAGE)));
    }
    Ok(limit)
}

pub fn routes() -> Router<Arc<Web>> {
    let versioned = OpenApiRouter::new()
        .routes(routes!(jobs::list_jobs, jobs::submit))
        .routes(routes!(jobs::search_history))
        .routes(routes!(jobs::show_job, jobs::delete_job))
        .routes(routes!(jobs::hold))
        .routes(routes!(jobs::release))
        .routes(routes!(jobs::why))
        .routes(routes!(jobs::output))
        .routes(routes!(cluster::list_nodes))
        .routes(routes!(cluster::show_node))
        .routes(routes!(cluster::drain))
        .routes(routes!(cluster::resume))
        .routes(routes!(cluster::list_queues))
        .routes(routes!(cluster::list_reservations, cluster::reserve))
        .routes(routes!(cluster::delete_reservation))
        .routes(routes!(events::events))
        .routes(routes!(session::show_session, session::sign_in, session::sign_out));
    let (router, mut document) =
        OpenApiRouter::with_openapi(Document::openapi()).nest("/api/v1", versioned).split_for_parts();
    document
        .components
        .get_or_insert_default()
        .add_security_scheme("token", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    router.route("/api/v1/openapi.json", axum::routing::get(move || async { Json(document) }))
}
