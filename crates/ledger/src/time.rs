use jiff::Timestamp;

/// Microseconds since 1970, from RFC 3339 or a date in UTC.
pub fn micros(text: &str) -> Result<i64, &'static str> {
    let time = text.parse().or_else(|_| format!("{text}T00:00Z").parse());
    time.map(Timestamp::as_microsecond)
        .map_err(|_: jiff::Error| "must be like 2026-01-15 or 2026-01-15T09:30:00Z")
}
