//! The reference: durable life cycles per CPU-second of a matchmaker kept in Redis.
//!
//! A queue is a sorted set, a ticket is a hash that expires, and scripts join, claim a pair and
//! announce it. Everything favours Redis: pairs are chosen beforehand, pipelines are deep, the
//! socket is local, and only its own CPU counts.

use redis::{Connection, Pipeline};

use crate::site::{folder, redis};

const JOIN: &str = "
    local queue, ticket, player, rating = KEYS[1], KEYS[2], ARGV[1], ARGV[2]
    if redis.call('EXISTS', ticket) > 0 then return false end
    redis.call('HSET', ticket, 'stage', 'waiting', 'skill', rating, 'queue', 'q', 'site', 'eu', 'ms', 25, 'since', 0)
    redis.call('EXPIRE', ticket, 600)
    return redis.call('ZADD', queue, rating, player) == 1";
const CLAIM: &str = "
    local queue, one, other, game = KEYS[1], KEYS[2], KEYS[3], ARGV[3]
    local function waits(ticket) return redis.call('HGET', ticket, 'stage') == 'waiting' end
    if not (waits(one) and waits(other)) then return false end
    redis.call('HSET', one, 'stage', 'taken', 'game', game)
    redis.call('HSET', other, 'stage', 'taken', 'game', game)
    redis.call('ZADD', 'forming', 0, game)
    return redis.call('ZREM', queue, ARGV[1], ARGV[2]) == 2";
const ANNOUNCE: &str = "
    local game = ARGV[3]
    if redis.call('ZREM', 'forming', game) ~= 1 then return false end
    for _, player in ipairs({ARGV[1], ARGV[2]}) do
        redis.call('SETEX', 'seat:' .. player, 600, game .. '@192.0.2.1:9000')
        redis.call('PUBLISH', 'news:' .. player, game)
    end
    return redis.call('DEL', KEYS[2], KEYS[3]) == 2";

/// Tickets that stay in the sorted set throughout.
const WAITING: usize = 20_000;
const PAIRS_IN_PIPELINE: usize = 500;
/// About a second's worth.
const PIPELINES: usize = 50;

pub fn measure() -> f64 {
    let folder = folder();
    let socket = folder.path().join("s");
    let flags = ["--port", "0", "--auto-aof-rewrite-percentage", "0", "--unixsocket"];
    let server = redis(folder.path(), &[&flags[..], &[socket.to_str().unwrap()]].concat());
    let client = redis::Client::open(format!("unix://{}", socket.display())).unwrap();
    let mut connection = client.get_connection().unwrap();
    let [join, claim, announce]: [String; 3] = [JOIN, CLAIM, ANNOUNCE]
        .map(|script| redis::cmd("SCRIPT").arg("LOAD").arg(script).query(&mut connection).unwrap());
    let add_join = |pipeline: &mut Pipeline, player: usize, rating: u32| {
        pipeline.cmd("EVALSHA").arg((&join, 2, "queue", ticket(player), player, rating));
    };
    let rating = || rand::random_range(800..2200);

    let mut pipeline = redis::pipe();
    (0..WAITING).for_each(|player| add_join(&mut pipeline, player, rating()));
    run(&mut pipeline, &mut connection);
    let (before, tickets) = (server.cpu_seconds(), 2 * PAIRS_IN_PIPELINE * PIPELINES);
    for one in (WAITING..WAITING + tickets).step_by(2) {
        let (other, rating) = (one + 1, rating());
        add_join(&mut pipeline, one, rating);
        add_join(&mut pipeline, other, rating);
        for script in [&claim, &announce] {
            let keys = ("queue", ticket(one), ticket(other));
            pipeline.cmd("EVALSHA").arg((script, 3, keys, one, other, format!("g{one}")));
        }
        if pipeline.len() == 4 * PAIRS_IN_PIPELINE {
            run(&mut pipeline, &mut connection);
        }
    }
    tickets as f64 / (server.cpu_seconds() - before)
}

fn ticket(player: usize) -> String {
    format!("ticket:{player}")
}

fn run(pipeline: &mut Pipeline, connection: &mut Connection) {
    let outcomes: Vec<bool> = pipeline.query(connection).unwrap();
    assert!(!outcomes.contains(&false), "a script refused");
    pipeline.clear();
}
