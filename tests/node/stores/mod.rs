//! The player stores: one suite for all three, and what is particular to PostgreSQL.

mod desk;
mod failover;
mod import;
mod outage;
mod postgres;
mod relay;
mod suite;
