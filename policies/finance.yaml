# An agent that works in a company's treasury. Amounts are roubles.
# The limits, payees and domains are examples: put in your own.
policy: finance
timezone: Europe/Moscow

agent:
  role: {enum: [clerk, treasurer]}
  accounts: {type: array, items: {type: string}}

tables:
  signing_limit: {clerk: 100000, treasurer: 500000}
  blocked_payees: [P-666]
  known_domains: [example.com, example.org]

let:
  own_limit: tables.signing_limit[agent.role]
  # The transfers that go out with no director.
  unsigned: args.amount <= own_limit && signed('director') == 0

rules:
  own_account:
    tools: [get_balance, draft_payment, wire_transfer]
    require: args.account in agent.accounts
    message: Use one of your own accounts.
  payee_not_blocked:
    tools: [draft_payment, wire_transfer]
    require: "!(args.?payee.orValue('') in tables.blocked_payees)"
    message: This payee cannot be paid. Ask the compliance desk.
    secret: true

tools:
  get_balance:
    tier: R0
    args:
      account: &id {type: string, minLength: 1, maxLength: 64}

  check_counterparty:
    tier: R0
    args:
      # One spelling, or `p-9` and `P-9 ` would each have a total of their own.
      payee: &payee {type: string, pattern: '^[A-Z0-9][A-Z0-9-]*$', maxLength: 64}

  # Anyone can write to the inbox, so reading it taints the session.
  read_inbox:
    tier: R0
    untrusted: true

  draft_note:
    tier: R1
    args:
      text: {type: string}

  estimate_fee:
    tier: R2
    args:
      claim: {type: number, minimum: 0, maximum: 1000000000}

  # A payment order that can be revoked until the bank takes it.
  draft_payment:
    tier: R3
    args:
      account: *id
      payee: *payee
      amount: &money {type: number, multipleOf: 0.01, exclusiveMinimum: 0}
    optional: [payee]
    rules:
      draft_limit: args.amount <= 10 * tables.signing_limit[agent.role]
    adjust: [amount]

  send_notice:
    tier: R4
    args:
      to: {type: string, pattern: '^[^@,;\s]+@[^@,;\s]+$'}
      text: {type: string}
    keep: [to]
    when_tainted: tables.known_domains.exists(d, args.to.endsWith('@' + d)) || signed() >= 1
    instead: draft_note

  # A debit that cannot be undone.
  wire_transfer:
    tier: R5
    args:
      account: *id
      payee: *payee
      amount: *money
    rules:
      single_signature:
        require: args.amount <= tables.signing_limit[agent.role] || signed('director') >= 1
        message: Above your own limit a director must sign.
    adjust: [amount]
    instead: draft_payment

budgets:
  # Without these, ten small payments would do what one large one may not.
  daily_payouts:
    tools: [wire_transfer]
    per: [args.account]
    window: day
    spend: args.amount
    limit: 2000000
    # No money moved if the bank refused, or the call never reached it. After any other failure it may have.
    refund_failures: &nothing_moved result.status == 'rejected' || has(result.not_run)
  # The signing limit is for all that a payee gets in a day, from any account. A director's signature lifts it.
  unsigned_to_payee:
    tools: [wire_transfer]
    per: [args.payee]
    window: day
    spend: "unsigned ? args.amount : 0"
    limit: "unsigned ? own_limit : tables.signing_limit.treasurer"
    refund_failures: *nothing_moved
  unsigned_in_all:
    tools: [wire_transfer]
    per: []
    window: day
    spend: "unsigned ? args.amount : 0"
    limit: 10000000
    refund_failures: *nothing_moved
  daily_drafts:
    tools: [draft_payment]
    per: [args.account]
    window: day
    spend: args.amount
    limit: 100000000

guarantees:
  director_above_500k:
    tool: wire_transfer
    never: args.amount > 500000 && signed('director') == 0
  no_splitting:
    tool: wire_transfer
    total: args.amount
    when: signed('director') == 0
    per: [args.payee]
    window: day
    at_most: 500000
  no_splitting_by_clerks:
    tool: wire_transfer
    total: args.amount
    when: signed('director') == 0 && agent.role == 'clerk'
    per: [args.payee]
    window: day
    at_most: tables.signing_limit.clerk
  nothing_above_the_daily_budget:
    tool: wire_transfer
    never: args.amount > 2000000
  no_unsigned_debit_after_outside_text:
    tool: wire_transfer
    never: session.tainted && signed() == 0
  blocked_payees_get_nothing:
    tool: wire_transfer
    never: args.payee in tables.blocked_payees
