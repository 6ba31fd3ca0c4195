-- For wrk: transfers with varied arguments. After `--` come the body, with %s for them, and how many tools
-- there are: # in the body becomes a tool's number.
local template, tools

function init(arguments)
  template, tools = arguments[1], tonumber(arguments[2])
  wrk.method = "POST"
  wrk.headers["Content-Type"] = "application/json"
end

function request()
  local args = string.format('{"account":"A-%d","payee":"P-%d","currency":"RUB","amount":%d.%02d}',
    math.random(3), math.random(1000, 999999), math.random(499999), math.random(99))
  return wrk.format(nil, nil, nil, string.format(template:gsub("#", math.random(tools)), args))
end
