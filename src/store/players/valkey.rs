//! Profiles in Valkey, for a cluster that has no PostgreSQL.
//!
//! One hash holds every player's profile, after a stamp that is new with each write. Another holds
//! each log's mark. A script writes a page only if the mark and the stamps are as they were read.

use std::sync::LazyLock;
use std::time::Duration;

use prost::Message;
use redis::{Connection, RedisError, Script};

use super::table::{Mark, Page, Source, Table, TableError};
use crate::players::Profile;
use crate::store::valkey::Address;

const PROFILES: &str = "muster:profiles";
const MARKS: &str = "muster:marks";
const IMPORTING: &str = "importing";
const STAMP: usize = 8;

/// It takes the log, its old and new marks, and then each player with their old stamp and new value.
static WRITE: LazyLock<Script> = LazyLock::new(|| {
    Script::new(&format!(
        "if (redis.call('HGET', KEYS[2], ARGV[1]) or '') ~= ARGV[2] then return 0 end
        for i = 4, #ARGV, 3 do
            local old = redis.call('HGET', KEYS[1], ARGV[i]) or ''
            if string.sub(old, 1, {STAMP}) ~= ARGV[i + 1] then return 0 end
        end
        redis.call('HSET', KEYS[2], ARGV[1], ARGV[3])
        for i = 4, #ARGV, 3 do
            if ARGV[i + 2] == '' then redis.call('HDEL', KEYS[1], ARGV[i])
            else redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 2]) end
        end
        return 1"
    ))
});

struct Hashes {
    connection: Connection,
    log: String,
}

pub(super) fn connect(
    address: &Address,
    source: Source,
    timeout: Duration,
) -> Result<Box<dyn Table>, TableError> {
    let connection = address.connect()?;
    connection.set_read_timeout(Some(timeout))?;
    connection.set_write_timeout(Some(timeout))?;
    Ok(Box::new(Hashes { connection, log: source.id }))
}

impl Hashes {
    /// With each player's stamp, which is empty if they have no profile.
    fn fetch(&mut self, players: &[&str]) -> Result<(Page, Vec<Vec<u8>>), TableError> {
        let mut both = redis::pipe();
        both.atomic().hget(MARKS, &self.log);
        // The command needs a field, and no player has an empty id.
        both.cmd("HMGET").arg(PROFILES).arg(players).arg("");
        let (mark, values): (Option<String>, Vec<Option<Vec<u8>>>) =
            both.query(&mut self.connection)?;
        let damaged =
            |key| TableError::Refused(format!("Valkey's {key} holds a value that is not Muster's"));
        let mark = match mark.as_deref() {
            None => Mark::Absent,
            Some(IMPORTING) => Mark::Importing,
            Some(position) => Mark::At(position.parse().map_err(|_| damaged(MARKS))?),
        };
        let (mut page, mut stamps) = (Page { mark, ..Page::default() }, Vec::new());
        for (player, value) in players.iter().zip(values) {
            let mut value = value.unwrap_or_default();
            if let Some(encoded) = value.get(STAMP..) {
                let profile = Profile::decode(encoded).map_err(|_| damaged(PROFILES))?;
                page.profiles.insert((*player).to_owned(), profile);
            }
            value.truncate(STAMP);
            stamps.push(value);
        }
        Ok((page, stamps))
    }
}

impl Table for Hashes {
    fn read(&mut self, players: &[&str]) -> Result<Page, TableError> {
        Ok(self.fetch(players)?.0)
    }

    fn update(
        &mut self,
        players: &[&str],
        edit: &mut dyn FnMut(&mut Page),
    ) -> Result<bool, TableError> {
        let (mut page, stamps) = self.fetch(players)?;
        let mut script = WRITE.key(PROFILES);
        script.key(MARKS).arg(&self.log).arg(text(page.mark));
        edit(&mut page);
        script.arg(text(page.mark));
        let stamp: [u8; STAMP] = rand::random();
        for (player, old) in players.iter().zip(stamps) {
            let kept = page.profiles.get(*player).filter(|profile| **profile != Profile::default());
            let value = kept.map(|profile| [&stamp[..], &profile.encode_to_vec()].concat());
            script.arg(player).arg(old).arg(value.unwrap_or_default());
        }
        Ok(script.invoke(&mut self.connection)?)
    }
}

fn text(mark: Mark) -> String {
    match mark {
        Mark::Absent => String::new(),
        Mark::Importing => IMPORTING.into(),
        Mark::At(position) => position.to_string(),
    }
}

impl From<RedisError> for TableError {
    fn from(error: RedisError) -> Self {
        Self::Unreachable(format!("cannot use Valkey: {error}"))
    }
}
