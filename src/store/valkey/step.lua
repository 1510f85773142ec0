-- Applies one step to a group's journal, whole or not at all, if the head is the one it expects.
--
-- Returns the head as it now is, and the two reasons for which it can refuse a step that it expects:
-- whether other groups have taken players from this one, and the step's players whom they hold. A
-- step that was acknowledged before a rewind is never refused.
local before, after, action, name, argument, data, taken, freed, acknowledged,
      group, number, release_after = unpack(ARGV)

-- `taken` and `freed` are players' digests, end to end.
local DIGEST = 16
-- Lua passes at most 8,000 arguments to a call.
local PLAYERS_PER_CALL = 2000

local function key(owner, part)
  return 'muster:' .. owner .. ':' .. part
end

-- Calls `each` with a list of some of the players at a time.
local function in_parts(digests, each)
  for first = 1, #digests, DIGEST * PLAYERS_PER_CALL do
    local count = math.min(PLAYERS_PER_CALL, (#digests - first + 1) / DIGEST)
    local players = { struct.unpack(string.rep('c16', count), digests, first) }
    -- The last value is where it stopped.
    players[count + 1] = nil
    each(players)
  end
end

local state, holds, lost, files =
  key(group, 'state'), key(group, 'holds'), key(group, 'lost'), key(group, 'files')
local head, raided = unpack(redis.call('HMGET', state, 'head', 'raided'))
head = head or ''
local fresh = acknowledged == '0'
if head ~= before then
  return { head, 0, {} }
elseif raided and fresh and action ~= 'take over' then
  return { head, 1, {} }
end

-- The owner takes no fresh step until a takeover has read whom it lost.
local function lose(owner, player)
  redis.call('SADD', key(owner, 'lost'), player)
  redis.call('HSET', key(owner, 'state'), 'raided', 1)
end

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

-- Nothing is written until it is known that no join is barred.
local busy, abandoned = {}, {}
for _, other in ipairs(#taken > 0 and redis.call('HKEYS', 'muster:groups') or {}) do
  if other ~= group then
    local gone = tonumber(redis.call('HGET', key(other, 'state'), 'keeps_until') or 0) < now
    in_parts(taken, function(players)
      for place, held in ipairs(redis.call('SMISMEMBER', key(other, 'holds'), unpack(players))) do
        if held == 1 and gone then
          table.insert(abandoned, { other, players[place] })
        elseif held == 1 then
          table.insert(busy, players[place])
        end
      end
    end)
  end
end
if #busy > 0 and fresh then
  return { head, 0, busy }
end

redis.call('HSET', state, 'head', after, 'keeps_until', now + release_after)

if action == 'append' then
  redis.call('XADD', key(group, 'file:' .. name), '0-' .. argument, 'bytes', data)
elseif action == 'name' or action == 'rename' or action == 'remove' then
  local replaced = redis.call('HGET', files, name)
  if replaced then
    redis.call('UNLINK', key(group, 'file:' .. replaced))
  end
  if action == 'name' then
    redis.call('HSET', files, name, argument)
  elseif action == 'rename' then
    redis.call('HSET', files, name, redis.call('HGET', files, argument))
    redis.call('HDEL', files, argument)
  else
    redis.call('HDEL', files, name)
  end
elseif action == 'take over' then
  if fresh then
    redis.call('HDEL', state, 'raided')
  end
  redis.call('HSETNX', 'muster:groups', group, number)
end

for _, loss in ipairs(abandoned) do
  local other, player = unpack(loss)
  redis.call('SREM', key(other, 'holds'), player)
  lose(other, player)
end
-- These joined another group while the store had forgotten this step. That group keeps them.
for _, player in ipairs(busy) do
  lose(group, player)
end

in_parts(taken, function(players)
  redis.call('SADD', holds, unpack(players))
end)
in_parts(freed, function(players)
  redis.call('SREM', holds, unpack(players))
  if redis.call('EXISTS', lost) == 1 then
    redis.call('SREM', lost, unpack(players))
    if redis.call('EXISTS', lost) == 0 then
      redis.call('HDEL', state, 'raided')
    end
  end
end)
return { after, 0, {} }
