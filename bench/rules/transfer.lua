-- For wrk: transfers with varied arguments. The argument after `--` is the body, with %s for them.
local template

function init(arguments)
  template = arguments[1]
  wrk.method = "POST"
  wrk.headers["Content-Type"] = "application/json"
end

function request()
  local args = string.format('{"account":"A-%d","payee":"P-%d","currency":"RUB","amount":%d.%02d}',
    math.random(3), math.random(1000, 999999), math.random(499999), math.random(99))
  return wrk.format(nil, nil, nil, string.format(template, args))
end
