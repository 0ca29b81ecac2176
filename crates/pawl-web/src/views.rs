//! The pages, each as the HTML that the script puts into its frame. The templates escape every value.

mod fair_share;
mod job;
mod jobs;
mod nodes;
mod overview;
mod parts;
mod timeline;

use crate::Web;
use crate::error::Answer;
use axum::Router;
use axum::response::Html;
use axum::routing::get;
use std::sync::Arc;

type View = Answer<Html<String>>;

fn view(markup: maud::Markup) -> View {
    Ok(Html(markup.into_string()))
}

pub fn routes() -> Router<Arc<Web>> {
    Router::new()
        .route("/overview", get(overview::page))
        .route("/nodes", get(nodes::map))
        .route("/nodes/{name}", get(nodes::one))
        .route("/jobs", get(jobs::live))
        .route("/jobs/{id}", get(job::page))
        .route("/history", get(jobs::ended))
        .route("/submit", get(jobs::form))
        .route("/timeline", get(timeline::page))
        .route("/shares", get(fair_share::page))
}
