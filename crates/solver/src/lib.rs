//! Proofs, cores, repairs and policy analysis, by Z3.
