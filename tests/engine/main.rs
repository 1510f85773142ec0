//! Scenarios against the real engine, on a clock that the test moves. Nothing here sleeps.

mod authorisation;
mod backfill;
mod cancelling;
mod estimates;
mod formats;
mod joining;
mod matches;
mod matching;
mod operator;
mod parties;
mod presence;
mod ready_check;
mod recovery;
mod reload;
mod retention;
mod scene;
mod script;
mod servers;
mod webhook;
