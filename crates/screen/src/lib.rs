//! Finds personal data, secrets and signs of injection in text and JSON.
