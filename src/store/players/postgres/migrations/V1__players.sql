CREATE TABLE muster.ratings (
    player text COLLATE "C" NOT NULL,
    queue text COLLATE "C" NOT NULL,
    rating double precision NOT NULL CHECK (rating BETWEEN -1e9 AND 1e9),
    uncertainty double precision NOT NULL CHECK (uncertainty BETWEEN 0 AND 1e9),
    games bigint NOT NULL CHECK (games BETWEEN 0 AND 4294967295),
    changed_at timestamptz NOT NULL CHECK (isfinite(changed_at)),
    -- Packed, so that a result writes one row for each player. muster.history unpacks it.
    history bytea NOT NULL DEFAULT '',
    PRIMARY KEY (player, queue)
-- With room on its page, an update leaves the index alone.
) WITH (fillfactor = 75);

CREATE TABLE muster.penalties (
    player text COLLATE "C" PRIMARY KEY,
    strikes integer NOT NULL CHECK (strikes >= 0),
    locked_until timestamptz NOT NULL CHECK (isfinite(locked_until))
);

-- The tables above reflect exactly the records of each log before its position.
CREATE TABLE muster.logs (
    id text PRIMARY KEY,
    "group" text NOT NULL,
    -- Null while an import is under way.
    position bigint CHECK (position >= 0),
    saved_at timestamptz NOT NULL
);

-- The four bytes from a place on, as a little-endian number.
CREATE FUNCTION muster.word(bytes bytea, place integer) RETURNS bigint
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT get_byte(bytes, place) + 256 * (get_byte(bytes, place + 1)
        + 256 * (get_byte(bytes, place + 2) + 256::bigint * get_byte(bytes, place + 3)))
$$;

-- The IEEE 754 single that has these bits.
CREATE FUNCTION muster.single(bits bigint) RETURNS real
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT ((1 - 2 * (bits >> 31))
        * ((bits & 8388607) + 8388608 * least((bits >> 23) & 255, 1))
        * 2::float8 ^ (greatest((bits >> 23) & 255, 1) - 150))::real
$$;

CREATE VIEW muster.history AS
SELECT player, queue, (length(history) - at) / 22 AS recency,
    'm' || nullif(muster.word(history, at) + 4294967296::numeric * muster.word(history, at + 4), 0)
        AS match,
    to_timestamp(muster.word(history, at + 8)) AS changed_at,
    muster.single(muster.word(history, at + 12)) AS rating,
    muster.single(muster.word(history, at + 16)) AS change,
    nullif(get_byte(history, at + 20), 0) AS place,
    get_byte(history, at + 21) <> 0 AS left_early
FROM muster.ratings, generate_series(0, length(history) - 22, 22) AS at;
