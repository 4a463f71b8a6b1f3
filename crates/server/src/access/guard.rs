//! Names each caller's tenant, and refuses those who may not call.

use std::net::IpAddr;
use std::num::NonZeroU32;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use paidup_layer::Tenant;

use super::{Keyring, Role};
use crate::api::Problem;

const KEY_HEADER: &str = "x-paidup-key";

#[derive(Clone)]
pub(crate) struct Guard(Arc<Rules>);

struct Rules {
    keys: Option<Arc<Keyring>>,
    per_second: NonZeroU32,
    rates: DefaultKeyedRateLimiter<Tenant>,
    only_tenant: Tenant,
}

impl Guard {
    /// With no `keys` there is one tenant, whose callers may do everything.
    pub(crate) fn new(keys: Option<Arc<Keyring>>, per_second: NonZeroU32) -> Self {
        Self(Arc::new(Rules {
            keys,
            per_second,
            rates: RateLimiter::keyed(Quota::per_second(per_second)),
            only_tenant: Tenant::default(),
        }))
    }

    /// Lets only `role` reach these routes, and puts the [`Tenant`] in their requests.
    pub(crate) fn around<S: Clone + Send + Sync + 'static>(
        &self,
        role: Role,
        routes: Router<S>,
    ) -> Router<S> {
        async fn check(
            State((guard, role)): State<(Guard, Role)>,
            mut request: Request,
            next: Next,
        ) -> Result<Response, Problem> {
            let tenant = guard.admit(&request, role)?;
            request.extensions_mut().insert(tenant);
            Ok(next.run(request).await)
        }
        routes.route_layer(from_fn_with_state((self.clone(), role), check))
    }

    /// Admits a request for one of our own routes, where a key may also come as other APIs' do.
    pub(crate) fn admit(&self, request: &Request, role: Role) -> Result<Tenant, Problem> {
        self.keep_out_other_sites(request)?;
        let headers = request.headers();
        let named = |name| headers.get(name).map(HeaderValue::as_bytes);
        let key = named(KEY_HEADER)
            .or_else(|| bearer(headers))
            .or_else(|| named("x-api-key"));
        self.identify(key, role)
    }

    /// Admits a request for the upstream, which every other credential belongs to.
    pub(crate) fn admit_to_proxy(&self, headers: &HeaderMap) -> Result<Tenant, Problem> {
        self.identify(
            headers.get(KEY_HEADER).map(HeaderValue::as_bytes),
            Role::Application,
        )
    }

    fn identify(&self, key: Option<&[u8]>, needed: Role) -> Result<Tenant, Problem> {
        let Rules {
            keys,
            per_second,
            rates,
            only_tenant,
        } = &*self.0;
        let (tenant, role) = match keys {
            None => (only_tenant.clone(), needed),
            Some(keys) => key.and_then(|key| keys.holder(key)).ok_or_else(|| {
                let detail = format!("this server needs a valid key in the {KEY_HEADER} header");
                Problem::new(StatusCode::UNAUTHORIZED, detail)
            })?,
        };
        if !role.covers(needed) {
            let detail = format!("this needs an {needed}'s key, and yours is an {role}'s");
            return Err(Problem::new(StatusCode::FORBIDDEN, detail));
        }
        if needed != Role::Operator && rates.check_key(&tenant).is_err() {
            let detail = format!("too many requests: the limit is {per_second} a second");
            return Err(Problem::new(StatusCode::TOO_MANY_REQUESTS, detail));
        }
        Ok(tenant)
    }

    fn keep_out_other_sites(&self, request: &Request) -> Result<(), Problem> {
        let host = request.uri().authority().cloned().or_else(|| {
            let host = request.headers().get(header::HOST)?;
            Authority::try_from(host.as_bytes()).ok()
        });
        // A page that rebinds its own name to this machine still sends that name.
        if self.0.keys.is_none() && !host.as_ref().is_some_and(is_local) {
            let detail = "the Host header must name this machine, as localhost does";
            return Err(Problem::new(StatusCode::FORBIDDEN, detail));
        }
        let is_own = |origin: &HeaderValue| {
            let site = origin
                .to_str()
                .ok()
                .and_then(|origin| origin.split_once("://"));
            site.zip(host).is_some_and(|((_, site), host)| host == site)
        };
        if !request.headers().get(header::ORIGIN).is_none_or(is_own) {
            let detail = "requests from another Origin are refused";
            return Err(Problem::new(StatusCode::FORBIDDEN, detail));
        }
        Ok(())
    }
}

fn bearer(headers: &HeaderMap) -> Option<&[u8]> {
    let (scheme, key) = headers
        .get(header::AUTHORIZATION)?
        .to_str()
        .ok()?
        .split_once(' ')?;
    scheme
        .eq_ignore_ascii_case("bearer")
        .then(|| key.trim().as_bytes())
}

fn is_local(host: &Authority) -> bool {
    let name = host.host().trim_matches(['[', ']']);
    name.eq_ignore_ascii_case("localhost") || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}
