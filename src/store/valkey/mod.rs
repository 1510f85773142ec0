//! A group's journal in Valkey, as a [`super::Disk`] that only the holder of the lease can write.
//!
//! | Key | Holds |
//! | --- | --- |
//! | `muster:groups` | Each group's number, by its name |
//! | `muster:keys` | The secret and the certificate that nodes made for themselves |
//! | `muster:profiles`, `muster:marks` | The player store, if there is no PostgreSQL |
//! | `muster:GROUP:state` | The [`super::Head`], and until when the group keeps its players |
//! | `muster:GROUP:files` | Each file's id, by its name |
//! | `muster:GROUP:file:ID` | A stream of the file's writes. An entry's id is the offset of its end |
//! | `muster:GROUP:holds` | The digests of the players that the group holds |
//! | `muster:GROUP:lost` | The players that other groups have taken from it |
//!
//! `step.lua` makes every change to a group's keys.

mod address;
mod disk;
mod group;
mod holder;

pub use address::Address;
pub use disk::ValkeyDisk;
pub use group::Group;
pub use holder::Holder;
