//! Profiles as rows. However many players a page has, a read is one statement, and so is a write.
//!
//! An update is a transaction at `REPEATABLE READ`, so PostgreSQL itself refuses to write a row that
//! has changed since the page was read. That holds against a studio's own statements too.

use std::borrow::Cow;
use std::time::{Duration, SystemTime};

use futures_util::future::try_join;
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Error, Statement};

use crate::players::{Profile, Standing};
use crate::store::players::table::{Mark, Page, Source};

const READ: &str = "
    SELECT player, queue, rating, uncertainty, games, changed_at, history
    FROM muster.ratings WHERE player = ANY($1)
    UNION ALL SELECT player, NULL, NULL, NULL, strikes, locked_until, NULL
    FROM muster.penalties WHERE player = ANY($1)
    UNION ALL SELECT NULL, NULL, NULL, NULL, position, NULL, NULL FROM muster.logs WHERE id = $2";

const WRITE: &str = r#"
    WITH rated AS (
        INSERT INTO muster.ratings (player, queue, rating, uncertainty, games, changed_at, history)
        SELECT * FROM unnest($1::text[], $2::text[], $3::float8[], $4::float8[], $5::int8[],
            $6::timestamptz[], $7::bytea[])
        ON CONFLICT (player, queue) DO UPDATE SET rating = excluded.rating,
            uncertainty = excluded.uncertainty, games = excluded.games,
            changed_at = excluded.changed_at, history = excluded.history
    ), unrated AS (
        DELETE FROM muster.ratings
        WHERE player = ANY($8) AND (player, queue) IN (SELECT * FROM unnest($8::text[], $9::text[]))
    ), penalised AS (
        INSERT INTO muster.penalties (player, strikes, locked_until)
        SELECT * FROM unnest($10::text[], $11::int4[], $12::timestamptz[])
        ON CONFLICT (player) DO UPDATE
        SET strikes = excluded.strikes, locked_until = excluded.locked_until
    ), pardoned AS (
        DELETE FROM muster.penalties WHERE player = ANY($13)
    )
    INSERT INTO muster.logs (id, "group", position, saved_at) VALUES ($14, $15, $16, now())
    ON CONFLICT (id) DO UPDATE SET position = excluded.position, saved_at = excluded.saved_at"#;

const PREDECESSOR: &str = r#"
    SELECT id FROM muster.logs WHERE "group" = $1 AND id <> $2 ORDER BY saved_at DESC LIMIT 1"#;

pub(super) struct Rows {
    read: Statement,
    write: Statement,
    source: Source,
}

/// The columns of each part of [`WRITE`].
#[derive(Default)]
struct Changes<'a> {
    rated: Ratings<'a>,
    unrated: (Vec<Text<'a>>, Vec<&'a str>),
    penalised: (Vec<Text<'a>>, Vec<i32>, Vec<SystemTime>),
    pardoned: Vec<Text<'a>>,
}

type Text<'a> = Cow<'a, str>;
type Ratings<'a> =
    (Vec<Text<'a>>, Vec<&'a str>, Vec<f64>, Vec<f64>, Vec<i64>, Vec<SystemTime>, Vec<&'a [u8]>);

impl Rows {
    pub async fn prepare(client: &Client, source: Source) -> Result<Self, Error> {
        let (read, write) = try_join(client.prepare(READ), client.prepare(WRITE)).await?;
        Ok(Self { read, write, source })
    }

    pub async fn read(&self, client: &Client, players: &[&str]) -> Result<Page, Error> {
        let players: Vec<_> = players.iter().map(|player| escape(player)).collect();
        let mut page = Page::default();
        for row in client.query(&self.read, &[&players, &self.source.id]).await? {
            let count: Option<i64> = row.try_get(4)?;
            let Some(player) = row.try_get(0)? else {
                page.mark = count.map_or(Mark::Importing, |position| Mark::At(position as u64));
                continue;
            };
            let profile = page.profiles.entry(unescape(player)).or_default();
            let (count, date) = (count.unwrap_or(0) as u32, date_of(row.try_get(5)?));
            match row.try_get(1)? {
                Some(queue) => profile.standings.push(Standing {
                    queue,
                    rating: row.try_get(2)?,
                    uncertainty: row.try_get(3)?,
                    games: count,
                    changed: date,
                    history: row.try_get(6)?,
                }),
                None => (profile.strikes, profile.locked_until) = (count, date),
            }
        }
        Ok(page)
    }

    pub async fn update(
        &self,
        client: &Client,
        players: &[&str],
        edit: &mut dyn FnMut(&mut Page),
    ) -> Result<bool, Error> {
        let begin = client.batch_execute("BEGIN ISOLATION LEVEL REPEATABLE READ");
        let ((), old) = try_join(begin, self.read(client, players)).await?;
        let mut new = old.clone();
        edit(&mut new);
        if old.mark == Mark::Absent && new.mark != Mark::Absent {
            self.report_predecessor(client).await?;
        }
        let mut changes = Changes::default();
        let none = Profile::default();
        for player in players {
            let [old, new] = [&old, &new].map(|page| page.profiles.get(*player).unwrap_or(&none));
            changes.add(player, old, new);
        }
        let conflicts = [SqlState::T_R_SERIALIZATION_FAILURE, SqlState::T_R_DEADLOCK_DETECTED];
        // The commit is sent along with the write, and rolls back if that fails.
        let writing = async {
            match self.write(client, &changes, new.mark).await {
                Err(error) if error.code().is_some_and(|code| conflicts.contains(code)) => {
                    Ok(false)
                }
                written => written.map(|()| true),
            }
        };
        Ok(try_join(writing, client.batch_execute("COMMIT")).await?.0)
    }

    async fn write(&self, client: &Client, changes: &Changes<'_>, mark: Mark) -> Result<(), Error> {
        let Changes { rated, unrated, penalised, pardoned } = changes;
        let Source { id, group } = &self.source;
        let position = mark.position().map(|position| position as i64);
        #[rustfmt::skip]
        client.execute(&self.write, &[
            &rated.0, &rated.1, &rated.2, &rated.3, &rated.4, &rated.5, &rated.6,
            &unrated.0, &unrated.1,
            &penalised.0, &penalised.1, &penalised.2,
            pardoned,
            id, group, &position,
        ]).await?;
        Ok(())
    }

    async fn report_predecessor(&self, client: &Client) -> Result<(), Error> {
        let Source { id, group } = &self.source;
        if let Some(row) = client.query_opt(PREDECESSOR, &[group, id]).await? {
            tracing::warn!(
                group,
                log = id,
                earlier = row.try_get::<_, &str>(0)?,
                "the player store last followed a different log under this name. Ratings are kept, \
                 but if that log is gone, so are any results that had not been saved from it"
            );
        }
        Ok(())
    }
}

impl<'a> Changes<'a> {
    fn add(&mut self, player: &'a str, old: &'a Profile, new: &'a Profile) {
        for standing in new.standings.iter().filter(|standing| !old.standings.contains(standing)) {
            let Standing { queue, rating, uncertainty, games, changed, history } = standing;
            let (games, changed) = (i64::from(*games), time_of(*changed));
            let row = (escape(player), &**queue, *rating, *uncertainty, games, changed, &**history);
            self.rated.extend([row]);
        }
        let gone = old.standings.iter().filter(|standing| new.standing(&standing.queue).is_none());
        self.unrated.extend(gone.map(|standing| (escape(player), &*standing.queue)));
        match (new.strikes, new.locked_until) {
            penalty if penalty == (old.strikes, old.locked_until) => {}
            (0, 0) => self.pardoned.push(escape(player)),
            (strikes, until) => {
                self.penalised.extend([(escape(player), strikes as i32, time_of(until))]);
            }
        }
    }
}

fn time_of(date: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(date)
}

fn date_of(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}

/// An id may hold U+0000, and `text` may not. U+0001 is the escape.
fn escape(player: &str) -> Text<'_> {
    if player.bytes().any(|byte| byte <= 1) {
        player.replace('\u{1}', "\u{1}1").replace('\0', "\u{1}0").into()
    } else {
        player.into()
    }
}

fn unescape(text: String) -> String {
    if text.contains('\u{1}') {
        text.replace("\u{1}0", "\0").replace("\u{1}1", "\u{1}")
    } else {
        text
    }
}
