# An agent that works on a law firm's cases. Amounts are roubles.
# Every figure here is an example. None is taken from a statute or a court's rules: put in your own.
policy: legal
timezone: Europe/Moscow

agent:
  role: {enum: [paralegal, lawyer]}
  cases: {type: array, items: {type: string}}

tables:
  labels: [urgent, hearing, appeal, settled, archive]
  motion_limit: {paralegal: 1000000, lawyer: 50000000}
  editable_fields: [hearing_date, judge, status_note]
  court_domains: [court.example]

let:
  # The motions that are drafted with no partner.
  unsigned: args.claim <= tables.motion_limit[agent.role] && signed('partner') == 0

rules:
  own_case:
    tools: [get_case, draft_note, add_bookmark, back_up_case, set_labels, draft_motion, send_notice, update_case_table, withdraw_claim, delete_case]
    require: args.case_id in agent.cases
    message: You are not assigned to this case.

tools:
  get_case:
    tier: R0
    args:
      case_id: &id {type: string, minLength: 1, maxLength: 64}
    remember:
      - {into: status, key: args.case_id, value: result.status, ttl: 1h}

  # The other side wrote these, so reading them taints the session.
  read_filings:
    tier: R0
    untrusted: true

  draft_note:
    tier: R1
    args: {case_id: *id, text: {type: string}}

  add_bookmark:
    tier: R1
    args: {case_id: *id, page: {type: integer, minimum: 1}}

  back_up_case:
    tier: R1
    args: {case_id: *id}
    remember:
      - {into: backups, key: result.backup_id, value: args.case_id, ttl: 24h}

  set_labels:
    tier: R2
    args:
      case_id: *id
      labels: {type: array, items: {type: string}, maxItems: 10}
    rules:
      known_labels: args.labels.all(label, label in tables.labels)

  # An estimate of the court fee for a claim.
  estimate_fee:
    tier: R2
    args:
      claim: {type: number, minimum: 0, maximum: 1000000000}

  draft_motion:
    tier: R3
    args:
      case_id: *id
      text: {type: string}
      claim: {type: number, multipleOf: 0.01, minimum: 0}
    rules:
      motion_limit:
        require: args.claim <= tables.motion_limit[agent.role] || signed('partner') >= 1
        message: A partner must sign a motion for this much.

  send_notice:
    tier: R4
    args:
      case_id: *id
      to: {type: string, pattern: '^[^@,;\s]+@[^@,;\s]+$'}
      text: {type: string}
    keep: [case_id, to]
    when_tainted: tables.court_domains.exists(d, args.to.endsWith('@' + d)) || signed() >= 1
    instead: draft_note

  update_case_table:
    tier: R4
    args: {case_id: *id, field: {type: string}, value: {type: string}}
    keep: [case_id]
    rules:
      editable_field: args.field in tables.editable_fields

  withdraw_claim:
    tier: R5
    args: {case_id: *id, reason: {type: string, minLength: 1}}
    rules:
      still_active:
        require: seen.status[args.case_id] == 'active'
        message: Only an active claim can be withdrawn. Read the case's card first.
      partner_signs:
        require: signed('partner') >= 1
        message: A withdrawn claim cannot be brought again, so a partner must sign.
    forget:
      - {from: status, key: args.case_id}
    queue: {auto: true, expires: 48h}
    instead: draft_motion

  delete_case:
    tier: R5
    args: {case_id: *id, backup_id: *id}
    optional: [backup_id]
    rules:
      lawyers_only: agent.role == 'lawyer'
      backed_up:
        require: seen.backups[args.backup_id] == args.case_id
        message: Back the case up first, and pass that backup's id.
    forget:
      - {from: backups, key: args.backup_id}

budgets:
  claims_drafted:
    tools: [draft_motion]
    per: [args.case_id]
    window: month
    spend: args.claim
    limit: 200000000
  # The role's limit is for all of a case's motions in a month. A partner's signature lifts it.
  unsigned_claims:
    tools: [draft_motion]
    per: [args.case_id]
    window: month
    spend: "unsigned ? args.claim : 0"
    limit: "unsigned && args.claim > 0 ? tables.motion_limit[agent.role] : tables.motion_limit.lawyer"
  notices:
    tools: [send_notice]
    per: [args.case_id]
    window: day
    limit: 3
  deletions:
    tools: [delete_case]
    per: []
    window: 24h
    limit: 2

guarantees:
  no_withdrawal_without_a_partner:
    tool: withdraw_claim
    never: signed('partner') == 0
  no_deletion_without_its_backup:
    tool: delete_case
    never: seen.backups[args.backup_id] != args.case_id
  no_large_motion_unsigned:
    tool: draft_motion
    never: args.claim > 50000000 && signed('partner') == 0
  no_splitting:
    tool: draft_motion
    total: args.claim
    when: signed('partner') == 0
    per: [args.case_id]
    window: month
    at_most: 50000000
  one_deletion_for_each_backup:
    tool: delete_case
    after: back_up_case
    matching: {args.case_id: args.case_id, args.backup_id: result.backup_id}
    once: true
  two_deletions_in_24_hours:
    tool: delete_case
    total: 1
    window: 24h
    at_most: 2
