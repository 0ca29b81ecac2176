//! Jobs and their history.

use super::{Failure, Page, page_size};
use crate::caller::TokenHolder;
use crate::error::{Answer, Error};
use axum::Json;
use axum::extract::{Path, Query};
use axum::http::{HeaderMap, StatusCode};
use pawl_client::output::Source;
use pawl_client::records::JobRecord;
use pawl_client::submitter::Submitter;
use pawl_client::{overview, times};
use pawl_dialect::qsub::Script;
use pawl_model::fault::{Cause, Fault};
use pawl_model::id::{JobId, JobRef, Part};
use pawl_model::job::Holds;
use pawl_model::message::{Action, Command, Cursor, Deletion, Reply, Search, Token};
use pawl_wire::ClientError;
use pawl_wire::excerpt::{ExcerptRequest, MOST_BYTES};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use utoipa::{IntoParams, ToSchema};

/// What is left out, or empty, matches every job.
#[derive(Clone, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Filter {
    pub user: Option<String>,
    pub queue: Option<String>,
    /// A part of the name.
    pub name: Option<String>,
    pub node: Option<String>,
    /// States, separated by commas.
    pub state: Option<String>,
    /// The earliest end or, for a live job, the earliest submission: seconds since 1970, a date, or words such as `yesterday`.
    pub since: Option<String>,
    pub until: Option<String>,
    /// The `next` of the page before.
    pub after: Option<String>,
    #[param(minimum = 1, maximum = 1000)]
    pub limit: Option<usize>,
}

impl Filter {
    pub fn search(self, is_of_history: bool) -> Answer<Search> {
        let given = |text: Option<String>| text.filter(|text| !text.is_empty());
        let time = |text: Option<String>| {
            given(text)
                .map(|text| text.parse().or_else(|_| times::parse(&text, pawl_host::now())))
                .transpose()
                .map_err(Error::bad)
        };
        let states = given(self.state);
        Ok(Search {
            is_of_history,
            situations: states
                .iter()
                .flat_map(|list| list.split(','))
                .map(str::parse)
                .collect::<Result<_, _>>()
                .map_err(|why| Error::bad(format!("state: {why}")))?,
            user: given(self.user),
            queue: given(self.queue),
            name: given(self.name),
            node: given(self.node),
            since: time(self.since)?,
            until: time(self.until)?,
            after: given(self.after)
                .map(|text| Cursor::parse(&text).ok_or(Error::bad("after must be the next of a page")))
                .transpose()?,
            most: page_size(self.limit)?,
            explains: !is_of_history,
        })
    }
}

pub fn job_id(text: &str, server: &str) -> Answer<JobId> {
    let job = JobRef::parse(text).filter(|job| job.is_for(server) && !matches!(job.part, Part::Elements(_)));
    Ok(job.ok_or_else(|| Fault::new(Cause::UnknownJob, format!("{text:.80} is not the id of a job here")))?.id())
}

async fn page(caller: TokenHolder, search: Search) -> Answer<Json<Page<JobRecord>>> {
    let (items, next) = caller.ask(move |client, _| Ok(overview::find(client, search)?)).await?;
    Ok(Json(Page { items, next: next.map(|cursor| cursor.to_string()) }))
}

/// The jobs that have not ended, by id
#[utoipa::path(get, path = "/jobs", params(Filter), responses((status = OK, body = Page<JobRecord>), Failure))]
pub async fn list_jobs(caller: TokenHolder, Query(filter): Query<Filter>) -> Answer<Json<Page<JobRecord>>> {
    page(caller, filter.search(false)?).await
}

/// The ended jobs, the latest first
#[utoipa::path(get, path = "/history", params(Filter), responses((status = OK, body = Page<JobRecord>), Failure))]
pub async fn search_history(caller: TokenHolder, Query(filter): Query<Filter>) -> Answer<Json<Page<JobRecord>>> {
    page(caller, filter.search(true)?).await
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewJob {
    /// With its `#PBS` lines.
    #[schema(example = "echo hello")]
    script: String,
    /// The words of `qsub`'s command line.
    #[serde(default)]
    #[schema(example = json!(["-N", "hello", "-l", "walltime=10:00"]))]
    options: Vec<String>,
    /// The folder that becomes `PBS_O_WORKDIR`. By default, the account's home.
    folder: Option<String>,
    /// For the job's environment.
    #[serde(default)]
    variables: BTreeMap<String, String>,
}

#[derive(Serialize, ToSchema)]
pub struct Created {
    pub id: String,
    pub warnings: Vec<String>,
}

/// The request's token. One account's same `Idempotency-Key` and body give the same token, so the server acts only once.
pub fn token(caller: &TokenHolder, headers: &HeaderMap, request: &impl Serialize) -> Answer<Token> {
    let number = match headers.get("idempotency-key") {
        None => pawl_host::random().map_err(anyhow::Error::from)?,
        Some(key) => {
            let all = serde_json::to_vec(&(caller.owner.uid, key.as_bytes(), request)).map_err(anyhow::Error::from)?;
            let digest = pawl_wire::keys::digest(&all).0;
            u128::from_le_bytes(std::array::from_fn(|byte| digest[byte]))
        }
    };
    Ok(Token((number >> 64) as u64, number as u64))
}

/// Submit a job
#[utoipa::path(
    post,
    path = "/jobs",
    params(("Idempotency-Key" = Option<String>, Header, description = "Within ten minutes, the same key and body give the same job")),
    responses((status = CREATED, body = Created), Failure)
)]
pub async fn submit(
    caller: TokenHolder,
    headers: HeaderMap,
    Json(job): Json<NewJob>,
) -> Answer<(StatusCode, Json<Created>)> {
    let token = token(&caller, &headers, &job)?;
    if job.variables.iter().any(|(name, value)| name.is_empty() || name.contains(['=', '\0']) || value.contains('\0')) {
        return Err(Error::bad("a variable needs a name without =, and neither that nor its value may hold a NUL"));
    }
    let reply = caller.ask(move |client, account| {
        let folder = account.home.join(job.folder.unwrap_or_default()).components().collect::<std::path::PathBuf>();
        let folder = folder.to_str().filter(|_| folder.is_dir()).ok_or_else(|| {
            Fault::new(Cause::BadValue, format!("{:.200} is not a folder", folder.display().to_string()))
        })?;
        let own = [
            ("HOME", account.home.clone()),
            ("LOGNAME", account.name.clone().into()),
            ("SHELL", account.shell.clone()),
        ];
        let given = job.variables.into_iter().map(|(name, value)| (name.into(), value.into()));
        let variables = Vec::from_iter(own.map(|(name, value)| (name.into(), value.into())).into_iter().chain(given));
        let submitter =
            Submitter { welcome: &client.welcome, dialect: client.welcome.dialect, folder, variables: &variables };
        let draft = submitter
            .draft(&[vec!["-V".into()], job.options].concat(), Script { name: None, contents: job.script.into() })?;
        Ok(client.change_with(token, Command::Submit(Box::new(draft.submission)))?)
    });
    let Reply::Submitted { full_id, warnings, .. } = reply.await? else {
        return Err(ClientError::misunderstanding().into());
    };
    Ok((StatusCode::CREATED, Json(Created { id: full_id, warnings })))
}

/// One job, live or ended
#[utoipa::path(get, path = "/jobs/{id}", params(("id" = String, Path, example = "1")), responses((status = OK, body = JobRecord), Failure))]
pub async fn show_job(caller: TokenHolder, Path(id): Path<String>) -> Answer<Json<JobRecord>> {
    let look = caller.ask(move |client, _| {
        let view = client.look_up(job_id(&id, &client.welcome.server)?)?;
        Ok(JobRecord::of(&view, &client.welcome.server, pawl_host::now()))
    });
    look.await.map(Json)
}

async fn act(caller: TokenHolder, id: String, action: Action) -> Answer<StatusCode> {
    caller.ask(move |client, _| Ok(client.act(job_id(&id, &client.welcome.server)?.into(), action)?)).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// End a job. It stays in the history
#[utoipa::path(delete, path = "/jobs/{id}", params(("id" = String, Path)), responses((status = NO_CONTENT), Failure))]
pub async fn delete_job(caller: TokenHolder, Path(id): Path<String>) -> Answer<StatusCode> {
    act(caller, id, Action::Delete(Deletion::default())).await
}

/// Place the user's hold
#[utoipa::path(post, path = "/jobs/{id}/hold", params(("id" = String, Path)), responses((status = NO_CONTENT), Failure))]
pub async fn hold(caller: TokenHolder, Path(id): Path<String>) -> Answer<StatusCode> {
    act(caller, id, Action::Hold(Holds::USER)).await
}

/// Lift the user's hold
#[utoipa::path(post, path = "/jobs/{id}/release", params(("id" = String, Path)), responses((status = NO_CONTENT), Failure))]
pub async fn release(caller: TokenHolder, Path(id): Path<String>) -> Answer<StatusCode> {
    act(caller, id, Action::Release(Holds::USER)).await
}

/// Why a job waits or why it ended, as `pawl why --json` has it
#[utoipa::path(get, path = "/jobs/{id}/why", params(("id" = String, Path, example = "1")), responses((status = OK, body = Object), Failure))]
pub async fn why(caller: TokenHolder, Path(id): Path<String>) -> Answer<Json<serde_json::Value>> {
    let look = caller.ask(move |client, _| {
        let found = client.why(job_id(&id, &client.welcome.server)?)?;
        Ok(pawl_dialect::why::json(&found, &client.welcome.server))
    });
    look.await.map(Json)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Portion {
    /// Standard error, in place of standard output.
    errors: Option<bool>,
    /// In bytes. By default, the last 256 kB are given.
    offset: Option<u64>,
}

#[derive(Serialize, ToSchema)]
pub struct Output {
    /// Bytes that are not UTF-8 are replaced.
    text: String,
    /// The offset of what follows.
    next: u64,
}

/// A part of a job's output, for its owner or a manager
#[utoipa::path(get, path = "/jobs/{id}/output", params(("id" = String, Path, example = "1"), Portion), responses((status = OK, body = Output), Failure))]
pub async fn output(
    caller: TokenHolder,
    Path(id): Path<String>,
    Query(Portion { errors, offset }): Query<Portion>,
) -> Answer<Json<Output>> {
    let read = caller.ask(move |client, _| {
        let job = client.look_up(job_id(&id, &client.welcome.server)?)?.job;
        Ok(Source::of(client, &job)?.read(ExcerptRequest {
            stream: (errors == Some(true)).into(),
            offset,
            most: MOST_BYTES,
        })?)
    });
    let excerpt = read.await?;
    // A character that the end cuts in two comes whole with the next part.
    let cut = excerpt.bytes.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len())
        * usize::from(excerpt.bytes.len() as u64 == MOST_BYTES);
    Ok(Json(Output {
        text: String::from_utf8_lossy(&excerpt.bytes[..excerpt.bytes.len() - cut]).into(),
        next: excerpt.next - cut as u64,
    }))
}
