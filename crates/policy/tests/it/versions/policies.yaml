# Policies that release 0.1 loads. Each starts with the SHA-256 of the matrix that 0.1's binary gives for it.
---
# e3c434c6dabeaa9d8adf9bed16178a0cba01b569bec1500bd2805c43e8d9b813
policy: empty
---
# 276bde32ae5effaca08cf4126692fae57c5c8d5015e5e8a67dfb113a2e344c8a
policy: words that are functions now
tables: {week: 7, double: {int: 2}}
let:
  abs: args.n
  round: 2
  int: abs + round
  double: 2 * int
  ceil: tables.week
  floor: tables.double.int
  json: args.json
  replace: "'a'"
  substring: args.substring
  upperAscii: json.lowerAscii()
  getMonth: now.getHours()
  addMonths: duration('720h')
  year: 365
  nullable: true
  silence: false
  never_used: round(args.n, 2) + json(args.json).replace
tools:
  t:
    tier: R3
    args: {n: {type: number}, json: {type: string}, substring: {type: string}, nullable: {type: boolean, x-nullable: true}}
    rules:
      numbers: double <= ceil * floor + year - getMonth
      texts: upperAscii != replace && substring in [replace, json] && args.nullable == nullable && !silence
      loops: "[1, 2].all(int, [int].exists(abs, abs < args.n))"
      times: now + addMonths > now // a / b % c
---
# 321d331d5fc58bb2b6cb18ed22ed5e6eee88b5ebb9e40692350a78ce2da0637c
policy: arithmetic
tables: {rate: 0.2, by_number: {1: 2, 2.5: 3, a: 4}, odd: [1, 3, 5.5]}
tools:
  t:
    tier: [{when: args.a > 10, is: R5}, {when: args.dry, is: R0}, {is: R3}]
    args: {a: {type: number, multipleOf: 0.01, minimum: 0, description: An amount}, b: {type: integer}, any: {}, dry: {type: boolean}}
    optional: [b, any, dry]
    rules:
      linear: args.a + 2 * args.b - args.a * tables.rate <= 1e3 + 0.5 && -args.a < 0
      product: args.a * args.b != args.any * args.any
      untyped: args.any * 2 > 1 && args.any + args.a >= 0 && args.any == args.a && args.any < args.any
      choice: "(args.dry ? 0 : args.?b.orValue(1)) < max(args.a, 3) - min([args.b, 1])"
      tables: tables.by_number[args.a] > 1 || args.b in tables.odd || args.a in tables.by_number || args.a in []
      by_tier: tier != 'R5' || signed('director') + signed() >= 2
      spellings: number(args.any) == 5.0 && string(args.a) != '5' && args.b == null
---
# 7c2e92178c5e05a7d6c7f919359035b2d7d571a933acd337a4e7283235cf0055
policy: texts and tables
agent: {role: {enum: [clerk, boss]}, accounts: {type: array, items: {type: string}}}
context: {user: {type: object, properties: {id: {type: string}}, required: [id]}}
tables:
  limit: {clerk: {RUB: 1, USD: 2}, boss: {RUB: 3}}
  allowed: {clerk: [a, b], boss: []}
  flags: {a: true, b: false}
  patterns: {clerk: '^\d+$', boss: '(?i)\bкод\w{3,30}', note: '('}
  long: [aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa, bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb, ccccccccccccccccccccccccccccccccccccccc]
  shuffled: {z: 1, я: 2, a: null, B: [true, {k: "it's\n"}]}
tools:
  t:
    tier: R4
    args: {s: {type: string, pattern: '^\S+$'}, list: {type: array, items: {type: string}}, map: {type: object}, day: {format: date}}
    when_tainted: host(args.s) in ['example.com'] || signed() >= 1
    rules:
      nested: tables.limit[agent.role][args.s] > tables.limit.clerk[?args.s].orValue(0)
      members: args.s in tables.allowed[agent.role] && tables.flags[args.s] && has(tables.flags[args.s]) && args.s in agent.accounts
      functions: {require: args.s.trim().startsWith('a') || args.s.endsWith(context.user.id) || args.s.contains('\u0007'), secret: true}
      patterns: args.s.matches(tables.patterns[agent.role]) && !args.s.matches(r'\s') && args.s.matches(args.list[0])
      places: within(args.s, '/srv') || argv(args.s)[0] == 'ls' || args.s.split(',') == args.list || args.s < 'b'
      lists: size(args.list.distinct().sort() + tables.long) < [args.list].flatten().map(x, size(x)).sum()
      loops: args.list.exists_one(x, x in tables.long) && args.map.all(k, v, v != tables.shuffled[k])
      more_loops: args.list.transformList(i, x, i > 0, x) == args.list.filter(x, x != '').map(x, x != 'a', x + 'b')
      maps: "{'b': args.s, 'a': 1, args.s: 2} != args.map && args.map != {'z': 1, 'a': [2], 7: 'x'} && has(args.map.?a.b) && has(args.map.c.d)"
      session: session.id != agent.id && !session.tainted && tool == 't'
---
# 53956b67c9d1bd0e206d21bcf336d15419078e7d66b451dfa623b83a011c5779
policy: times
timezone: America/New_York
tools:
  t:
    tier: R5
    args: {at: {type: string}, any: {}}
    rules:
      spans: now - timestamp(args.at) <= duration('1d2h') && -duration(args.at) + duration('1s') < duration('90s')
      calendar: date(now) > timestamp('2026-01-31') && now.getHours() >= 9 && now.getDayOfWeek('UTC') != 0
      untyped: args.any.getHours() == 1 || [duration(args.at)].sum() * 2 > 1 || args.any + duration('1h') < now
      never_true: string(date(now)) in ['2026-12-25']
---
# 22626e6889c20cdc578f76c9c3781213d4a48548f2dd80ba92216ca295c89612
policy: memory
mode: shadow
rules:
  everywhere: "!(args.payee in seen.flagged)"
  some: {tools: ['db_*_all', db_drop], require: size(seen.orders) < 3, message: Too many.}
tools:
  check:
    tier: R0
    untrusted: args.payee != 'self'
    redact: [salary]
    remember:
      - {into: flagged, each: result.hits, when: item.score > 0.5, key: item.name, value: true, ttl: 1h}
      - {into: orders, key: args.id, value: {status: result.status, salary: args.salary}}
  db_*:
    mode: enforce
    tier: [{when: "seen.orders[?args.id].status.orValue('') == 'draft'", is: R1}, {is: R5}]
    forget: [{from: orders, key: args.id}]
    queue: {auto: true, may_sign: signer.id != agent.id}
  pay:
    args: {payee: {type: string}, id: {}, amount: {type: number, minimum: 0, maximum: 1000, multipleOf: 1}}
    rules:
      paid: seen.orders[args.id].status == 'paid' && seen.orders.all(id, order, order.salary > args.amount)
budgets:
  a: {window: minute, limit: 1, refund_failures: true}
  b: {tools: [pay], per: [args.payee, agent.id], window: hour, spend: args.amount, limit: 100, refund_failures: false}
  c: {tools: [db_drop], window: day, limit: 2, refund_failures: True}
  d: {tools: ['*'], per: date(now), window: month, limit: "tool == 'pay' ? 3 : 4"}
  e: {tools: pay, window: session, limit: 5}
  f: {tools: pay, window: forever, limit: 6}
  g: {tools: pay, window: 7d, limit: 7}
guarantees:
  not_flagged: {tool: [pay, db_drop], never: args.payee in seen.flagged}
  small: {tool: pay, never: args.amount > 100}
---
# 6f76d3a9549f8aee94eb7e8c6787bc5fd85a49f001ea87a383c5edd7bbeb03b7
policy: imported
schemas: [tools.json]
rules:
  small: {tools: ['*'], require: "args.?n.orValue(0) < 5 && (!has(args.note) || args.note != 'x')"}
tools:
  put: {tier: R3, other_args: false, rules: {deep: args.cost > 0 && args.inner.kind == 'a'}}
  get_*: {tier: R0}
