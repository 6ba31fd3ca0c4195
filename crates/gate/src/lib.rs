//! Turns a call and a view of the state into a proposal.
