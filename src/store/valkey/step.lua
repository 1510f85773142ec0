-- Applies one step to a group's journal, whole or not at all, if the head is the one it expects.
--
-- Returns the head as it now is, whether other groups have taken players from this one, and the
-- step's players whom other groups hold.
local before, after, action, name, argument, data, taken, freed, acknowledged,
      group, number, release_after = unpack(ARGV)

-- A hold is a player's digest, then half of their ticket's.
local PLAYER, HOLD = 16, 24
-- Lua passes at most 8,000 arguments to a call.
local HOLDS_PER_CALL = 1000

local function key(owner, part)
  return 'muster:' .. owner .. ':' .. part
end

-- Calls `each` with the players and the tickets of some holds at a time.
local function in_parts(holds, each)
  for first = 1, #holds, HOLD * HOLDS_PER_CALL do
    local players, tickets, count = {}, {}, 0
    for at = first, math.min(#holds, first + HOLD * HOLDS_PER_CALL - 1), HOLD do
      count = count + 1
      players[count] = string.sub(holds, at, at + PLAYER - 1)
      tickets[count] = string.sub(holds, at + PLAYER, at + HOLD - 1)
    end
    each(players, tickets)
  end
end

local state, holds, lost, files =
  key(group, 'state'), key(group, 'holds'), key(group, 'lost'), key(group, 'files')
local head, raided = unpack(redis.call('HMGET', state, 'head', 'raided'))
head = head or ''
if head ~= before or (raided and action ~= 'take over') then
  return { head, raided and 1 or 0, {} }
end

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

-- Nothing is written until it is known that no join is barred.
local busy, abandoned = {}, {}
for _, other in ipairs(#taken > 0 and redis.call('HKEYS', 'muster:groups') or {}) do
  if other ~= group then
    local gone = tonumber(redis.call('HGET', key(other, 'state'), 'keeps_until') or 0) < now
    in_parts(taken, function(players)
      for place, ticket in ipairs(redis.call('HMGET', key(other, 'holds'), unpack(players))) do
        if ticket and gone then
          table.insert(abandoned, { other, players[place] })
        elseif ticket then
          table.insert(busy, players[place])
        end
      end
    end)
  end
end
if #busy > 0 and acknowledged == '0' then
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
  redis.call('HDEL', state, 'raided')
  redis.call('HSETNX', 'muster:groups', group, number)
end

for _, loss in ipairs(abandoned) do
  local other, player = unpack(loss)
  redis.call('HDEL', key(other, 'holds'), player)
  redis.call('SADD', key(other, 'lost'), player)
  redis.call('HSET', key(other, 'state'), 'raided', 1)
end
-- These joined another group while the store had forgotten this step. That group keeps them.
for _, player in ipairs(busy) do
  redis.call('SADD', lost, player)
end

in_parts(taken, function(players, tickets)
  local fields = {}
  for place = 1, #players do
    fields[2 * place - 1], fields[2 * place] = players[place], tickets[place]
  end
  redis.call('HSET', holds, unpack(fields))
end)
in_parts(freed, function(players, tickets)
  local ended, count = {}, 0
  for place, ticket in ipairs(redis.call('HMGET', holds, unpack(players))) do
    if ticket == tickets[place] then
      count = count + 1
      ended[count] = players[place]
    end
  end
  if count > 0 then
    redis.call('HDEL', holds, unpack(ended))
  end
  if redis.call('EXISTS', lost) == 1 then
    redis.call('SREM', lost, unpack(players))
  end
end)
return { after, 0, busy }
