//! What any node may read of its group, and what all groups share.

use parking_lot::Mutex;
use redis::{Connection, FromRedisValue, ParsingError, Pipeline, RedisResult, Value};

use super::Address;
use crate::config::Cluster;
use crate::store::Head;

const KEYS: &str = "muster:keys";
const GROUPS: &str = "muster:groups";

pub struct Group {
    pub address: Address,
    pub settings: Cluster,
    /// For reading. There are as many as threads have read at once.
    idle: Mutex<Vec<Connection>>,
    /// What this node has agreed on with the others, by name.
    agreed: Mutex<Vec<(String, String)>>,
}

impl Group {
    /// Checks the server, and names what is wrong with it.
    pub fn connect(settings: &Cluster) -> anyhow::Result<Self> {
        let address = Address::new(settings)?;
        address.check()?;
        Ok(Self {
            address,
            settings: settings.clone(),
            idle: Mutex::default(),
            agreed: Mutex::default(),
        })
    }

    pub fn head(&self) -> RedisResult<Head> {
        Ok(self.read::<()>(&redis::pipe())?.0)
    }

    /// No other group has it.
    pub fn number(&self) -> RedisResult<u64> {
        let name = &self.settings.group;
        self.with_connection(|connection| {
            if let Some(number) = redis::cmd("HGET").arg(GROUPS).arg(name).query(connection)? {
                return Ok(number);
            }
            // A repair brings back a group's number, and not the counter.
            let taken: Vec<u64> = redis::cmd("HVALS").arg(GROUPS).query(connection)?;
            let mut next = 0;
            while next == 0 || taken.contains(&next) {
                next = redis::cmd("INCR").arg("muster:last-group").query(connection)?;
            }
            let mut claim = redis::pipe();
            claim.hset_nx(GROUPS, name, next).ignore().hget(GROUPS, name);
            claim.query(connection).map(|(number,)| number)
        })
    }

    /// The first value that any node offered under this name.
    pub fn agree_on(&self, name: &str, offer: &str) -> RedisResult<String> {
        let mut offered = redis::pipe();
        offered.hset_nx(KEYS, name, offer).ignore().hget(KEYS, name);
        let (value,): (String,) = self.with_connection(|connection| offered.query(connection))?;
        self.agreed.lock().push((name.to_owned(), value.clone()));
        Ok(value)
    }

    /// For a Valkey that has gone back in time, so that the next new node gets the same values.
    pub(super) fn offer_again(&self) -> RedisResult<()> {
        let mut offers = redis::pipe();
        self.agreed.lock().iter().for_each(|(name, value)| _ = offers.hset_nx(KEYS, name, value));
        self.reconnect();
        if offers.is_empty() { Ok(()) } else { self.with_connection(|open| offers.exec(open)) }
    }

    pub(super) fn key(&self, part: &str) -> String {
        format!("muster:{}:{part}", self.settings.group)
    }

    /// Runs some commands, and returns their replies with the head that they were read under.
    pub(super) fn read<T: FromRedisValue>(&self, commands: &Pipeline) -> RedisResult<(Head, T)> {
        let mut commands = commands.clone();
        commands.atomic().hget(self.key("state"), "head");
        let mut replies: Vec<Value> = self.with_connection(|open| commands.query(open))?;
        let head = Head::from_redis_value(replies.pop().unwrap_or(Value::Nil))?;
        Ok((head, T::from_redis_value(Value::Array(replies))?))
    }

    /// Has the next read find the primary afresh.
    pub(super) fn reconnect(&self) {
        self.idle.lock().clear();
    }

    fn with_connection<T>(
        &self,
        run: impl FnOnce(&mut Connection) -> RedisResult<T>,
    ) -> RedisResult<T> {
        let idle = self.idle.lock().pop();
        let mut connection = idle.map_or_else(|| self.address.connect(), Ok)?;
        let reply = run(&mut connection).inspect_err(|_| self.reconnect())?;
        self.idle.lock().push(connection);
        Ok(reply)
    }
}

/// JSON, so that an operator can read it. A group that has none is new.
pub(super) fn text_of(head: &Head) -> String {
    if *head == Head::default() {
        return String::new();
    }
    serde_json::to_string(head).expect("a head is plain data")
}

impl FromRedisValue for Head {
    fn from_redis_value(value: Value) -> Result<Self, ParsingError> {
        let text = Option::<String>::from_redis_value(value)?.filter(|text| !text.is_empty());
        let head = text.map(|text| serde_json::from_str(&text)).transpose();
        head.map(Option::unwrap_or_default).map_err(|error| error.to_string().into())
    }
}
