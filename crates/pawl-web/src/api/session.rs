//! Signing in and out.

use super::Failure;
use crate::caller::TokenHolder;
use crate::error::{Answer, Error};
use crate::tokens::TokenKind;
use crate::{Web, lock};
use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
pub struct Session {
    user: String,
    /// user, operator or manager.
    rank: String,
    server: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Secret {
    token: String,
}

/// Who the token stands for
#[utoipa::path(get, path = "/session", responses((status = OK, body = Session), Failure))]
pub async fn show_session(caller: TokenHolder) -> Answer<Json<Session>> {
    let welcome = caller.ask(|client, _| Ok(client.welcome.clone())).await?;
    Ok(Json(Session {
        user: welcome.user.to_string(),
        rank: format!("{:?}", welcome.rank).to_lowercase(),
        server: welcome.server.to_string(),
    }))
}

/// Exchange the secret of a link from `pawl login`, once, for a token that lasts 12 hours
#[utoipa::path(post, path = "/session", security(()), responses((status = OK, body = Secret), Failure))]
pub async fn sign_in(State(web): State<Arc<Web>>, Json(link): Json<Secret>) -> Answer<Json<Secret>> {
    let mut tokens = lock(&web.tokens);
    let spent = || Error::new(StatusCode::UNAUTHORIZED, "this link has been used, or is over five minutes old");
    let owner = tokens.find(&link.token).filter(|grant| grant.kind == TokenKind::Link).ok_or_else(spent)?.owner.clone();
    tokens.end(&link.token)?;
    let token = tokens
        .issue(owner, TokenKind::Session)
        .map_err(|error| Error::new(StatusCode::TOO_MANY_REQUESTS, error.to_string()))?;
    Ok(Json(Secret { token }))
}

/// Revoke the token that this request carries
#[utoipa::path(delete, path = "/session", responses((status = NO_CONTENT), Failure))]
pub async fn sign_out(caller: TokenHolder) -> Answer<StatusCode> {
    lock(&caller.web.tokens).end(&caller.secret)?;
    Ok(StatusCode::NO_CONTENT)
}
