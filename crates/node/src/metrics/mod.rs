//! `/metrics`. Recording is a few atomic adds; everything else happens when Prometheus asks.

pub(crate) mod counts;
pub(crate) mod scrape;
