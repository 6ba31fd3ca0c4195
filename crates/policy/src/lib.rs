//! The policy language: compiler, matrix and evaluator.

pub mod matrix;
