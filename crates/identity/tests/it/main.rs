#![cfg(test)]

mod issuers;
mod jwts;
