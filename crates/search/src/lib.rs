//! Keepwell's index and ranking
