//! The policy language: compiler, matrix and evaluator.
