//! The dashboard's files, inside the binary. They hold no data: the page asks the API for that.

use axum::Router;
use axum::http::header;
use axum::response::Redirect;
use axum::routing::{MethodRouter, get};

/// Nothing from outside, nothing inline, no framing, and no string ever parsed as markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

macro_rules! embed {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("assets/", $name)))),*]
    };
}

const ASSETS: &[(&str, &str)] = embed![
    "api.js",
    "app.js",
    "charts.js",
    "dom.js",
    "icon.svg",
    "style.css",
    "vendor/uPlot.LICENSE",
    "vendor/uPlot.iife.min.js",
    "vendor/uPlot.min.css",
    "views/belief.js",
    "views/beliefs.js",
    "views/check.js",
    "views/overview.js",
    "views/turn.js",
    "words.js",
];

pub(crate) fn router() -> Router {
    let page = Router::new()
        .route("/paidup", get(Redirect::temporary("paidup/")))
        .route(
            "/paidup/",
            file("index.html", include_str!("assets/index.html")),
        );
    ASSETS.iter().fold(page, |router, &(name, text)| {
        router.route(&format!("/paidup/assets/{name}"), file(name, text))
    })
}

fn file(name: &str, text: &'static str) -> MethodRouter {
    let media_type = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/plain; charset=utf-8",
    };
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-cache"),
    ];
    get((headers, text))
}
