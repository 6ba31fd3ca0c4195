use std::sync::Arc;

use http::HeaderMap;
use http::header::AUTHORIZATION;
use mitr_client::{Error, ErrorKind};
use mitr_state::{Caller, CallerKind};

use crate::node::Node;
use crate::token;

pub(crate) fn unknown_token() -> Error {
    ErrorKind::Unauthenticated.error("unauthenticated", "the token is unknown or revoked")
}

impl Node {
    /// A revoked token still passes here on a node that lags, unless `fresh`; a proposal's guard then catches it.
    pub async fn authenticate(
        &self,
        headers: &HeaderMap,
        kinds: &[CallerKind],
        fresh: bool,
    ) -> Result<Arc<Caller>, Error> {
        let header = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let token =
            header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.trim());
        let token = token.ok_or_else(|| {
            ErrorKind::Unauthenticated.error("unauthenticated", "send `Authorization: Bearer TOKEN`")
        })?;
        let hash = token::hash(token);
        let find = || self.state.read().caller_with_token(&hash).cloned();
        let mut caller = find();
        if caller.as_ref().map_or_else(|| token::was_made_with(&self.cluster_key, token), |_| fresh) {
            self.catch_up().await?;
            caller = find();
        }
        let caller = caller.ok_or_else(unknown_token)?;
        if !kinds.contains(&caller.kind) {
            let needed = kinds.iter().map(|kind| kind.name()).collect::<Vec<_>>().join(" or ");
            let message = format!("this needs a token of the kind {needed}, not {}", caller.kind.name());
            return Err(ErrorKind::Forbidden.error("forbidden", message));
        }
        self.admission.pace(&caller)?;
        Ok(caller)
    }
}
