//! Who may call our routes.

use std::net::IpAddr;

use axum::extract::Request;
use axum::http::uri::Authority;
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use paidup_layer::Tenant;

use super::Problem;

/// Keeps other sites' pages away from the ledger, and names the caller's tenant.
pub(super) async fn admit(mut request: Request, next: Next) -> Result<Response, Problem> {
    let host = request.uri().authority().cloned().or_else(|| {
        let host = request.headers().get(header::HOST)?;
        Authority::try_from(host.as_bytes()).ok()
    });
    // A page that rebinds its own name to this machine still sends that name.
    let Some(host) = host.filter(is_local) else {
        return Err(Problem::new(
            StatusCode::FORBIDDEN,
            "the Host header must name this machine, as localhost does",
        ));
    };
    if let Some(origin) = request.headers().get(header::ORIGIN) {
        let site = origin
            .to_str()
            .ok()
            .and_then(|origin| origin.split_once("://"));
        if site.is_none_or(|(_, site)| host != site) {
            return Err(Problem::new(
                StatusCode::FORBIDDEN,
                "requests from another Origin are refused",
            ));
        }
    }
    request.extensions_mut().insert(Tenant::default());
    Ok(next.run(request).await)
}

fn is_local(host: &Authority) -> bool {
    let name = host.host().trim_matches(['[', ']']);
    name.eq_ignore_ascii_case("localhost") || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}
