policy: gateway

agent:
  role: {type: string}

tools:
  '*read_mail': {tier: R0, untrusted: true}
  '*post': {tier: R4}
  '*pay':
    tier: R5
    rules: {signed: signed('director') >= 1}
  '*wipe': {tier: R5}
  '*audit':
    tier: R0
    rules: {auditors: agent.role == 'auditor'}
  '*get_order':
    tier: R0
    remember: [{into: orders, key: args.id, value: result}]
  old.get_order:
    tier: R0
    remember: [{into: orders, key: args.id, value: result}]
  '*cancel_order':
    tier: R5
    rules: {pending: "seen.orders[args.id].status == 'pending'"}
  '*job':
    tier: R1
    remember: [{into: orders, key: result.by, value: "{'status': 'pending'}"}]
  '*resources/read':
    tier: R0
    untrusted: args.uri.startsWith('files:')
    rules: {open: "args.uri != 'desk://secrets' || signed() >= 1"}
  '*prompts/get':
    tier: R0
    untrusted: true
    rules: {polite: args.arguments.tone != 'rude'}
  git.git_log: {tier: R0, untrusted: true}
  git.git_status: {tier: R0}
  time.get_current_time: {tier: R0}
  shop.notify: {tier: R4, keep: [to]}
  shop.confirm: {tier: R1}
  '*.me': {tier: R0}
  '*die': {tier: R1}
  '*stall': {tier: R1}
  '*wait': {tier: R1}
  '*ask': {tier: R1}
  '*announce': {tier: R1}
  '*link': {tier: R1}
  '*send.all': {tier: R1}

budgets:
  risks: {tools: ['*die', '*wait'], per: [agent.id, tool], window: forever, limit: 1, refund_failures: true}
