//! A group's journal in Valkey.

mod address;

pub use address::Address;
