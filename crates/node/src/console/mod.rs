//! The web console: static files that call the HTTP API with the reader's own token.

use axum::Router;
use axum::response::Redirect;
use axum::routing::get;
use http::Request;
use http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, HOST, HeaderName, ORIGIN, REFERRER_POLICY,
    X_CONTENT_TYPE_OPTIONS,
};

use crate::error::{Class, Error};

/// Trusted types with no policy make the browser refuse any text as markup or script.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const FETCH_SITE: HeaderName = HeaderName::from_static("sec-fetch-site");

macro_rules! assets {
    ($($kind:literal: $($name:literal)*;)*) => {
        &[
            ("/", "text/html", include_str!("assets/index.html")),
            $($((concat!("/console/", $name), $kind, include_str!(concat!("assets/", $name))),)*)*
        ]
    };
}

const ASSETS: &[(&str, &str, &str)] = assets! {
    "text/css": "style.css";
    "image/svg+xml": "icon.svg";
    "text/javascript": "api.js" "cluster.js" "decision.js" "decisions.js" "dom.js" "json.js" "keys.js"
        "main.js" "overview.js" "passkeys.js" "policy.js" "queue.js" "signer.js" "signin.js" "values.js";
};

pub(crate) fn pages() -> Router {
    let start = Router::new()
        .route("/console", get(Redirect::temporary("./")))
        .route("/console/", get(Redirect::temporary("../")));
    ASSETS.iter().fold(start, |router, &(path, kind, text)| {
        let headers = [
            (CONTENT_TYPE, format!("{kind}; charset=utf-8")),
            (CONTENT_SECURITY_POLICY, POLICY.into()),
            (X_CONTENT_TYPE_OPTIONS, "nosniff".into()),
            (REFERRER_POLICY, "no-referrer".into()),
            (CACHE_CONTROL, "no-cache".into()),
        ];
        router.route(path, get((headers, text)))
    })
}

/// Refuses what a browser sends for another site's page, but for a link to the console's own.
///
/// Browsers send `Sec-Fetch-Site` only over HTTPS and to loopback; elsewhere `Origin` tells.
pub(crate) fn check_origin<B>(request: &Request<B>) -> Result<(), Error> {
    let header = |name: HeaderName| request.headers().get(name).map(|value| value.as_bytes());
    let is_own = match (header(FETCH_SITE), header(ORIGIN)) {
        (Some(site), _) => site == b"same-origin" || site == b"none",
        (None, Some(origin)) => {
            let own = header(HOST).or(request.uri().authority().map(|host| host.as_str().as_bytes()));
            let host = origin.strip_prefix(b"https://").or(origin.strip_prefix(b"http://"));
            host.zip(own).is_some_and(|(host, own)| host.eq_ignore_ascii_case(own))
        }
        (None, None) => true,
    };
    if is_own || matches!(request.uri().path(), "/" | "/console" | "/console/") {
        return Ok(());
    }
    Err(Error::new(Class::Forbidden, "cross_site", "a page of another site may not call the gate"))
}
