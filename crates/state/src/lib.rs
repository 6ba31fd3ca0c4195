//! The replicated state: commands, guards and effects.
