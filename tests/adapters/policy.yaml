policy: adapters

context:
  cwd: {type: string}
  env: {type: string}

tools:
  '*get_order':
    tier: R0
    remember: [{into: orders, key: args.id, value: result}]
  '*cancel_order':
    tier: R5
    args:
      id: {type: string}
    rules:
      pending: seen.orders[args.id].status == 'pending'
  pay:
    tier: R5
    args:
      amount: {type: number}
      account: {type: string}
    optional: [account]
    rules:
      small:
        require: args.amount <= 100 || signed('director') >= 1
        message: Above 100 a director must sign.
    adjust: [amount]
  '*notify':
    tier: R4
    args:
      to: {type: string}
      text: {type: string}
    keep: [to]
  pay_batch:
    tier: R5
    rules:
      small: args.batch.payments.all(each, each.amount <= 100)
  remove:
    tier: R5
    rules:
      unforced: "!has(args.force) || !(args.force in [true])"
      not_the_root: args.?cls.orValue('') != 'root' && args.?self.orValue('') != 'root'
      not_from_the_boss: args.?mail.?from.orValue('') != 'boss'
  read_inbox: {tier: R0, untrusted: true}
  confirm: {tier: R1}
  wait: {tier: R1}
  ask_first: {tier: R1, rules: {seen_first: confirmed()}}
  post: {tier: R4}
  Agent: {tier: R1}
  '*_agent': {tier: R1}

  tier0: &judges_its_note
    tier: R0
    rules:
      fine: args.note == 'fine' && args.number > 0 && context.cwd != ''
    remember: [{into: notes, key: context.cwd, value: result}]
  tier1: {<<: *judges_its_note, tier: R1}
  tier2: {<<: *judges_its_note, tier: R2}
  tier3: {<<: *judges_its_note, tier: R3}
  tier4: {<<: *judges_its_note, tier: R4, rules: {fine: args.note == 'fine'}}
  tier5: {<<: *judges_its_note, tier: R5}

  git.git_status: {tier: R0}
  git.git_create_branch:
    tier: R5
    args:
      repo_path: {type: string}
      branch_name: {type: string}
    rules:
      own_branches:
        require: args.branch_name.startsWith('agent/') || signed('director') >= 1
        message: Only branches under agent/ need no signature.

  Bash: &shell
    tier: R1
    queue: {auto: true}
    untrusted: args.command == 'cat inbox'
    rules:
      no_removal: "!args.command.startsWith('rm ')"
      no_push: args.command != 'git push' || signed() >= 1
      has_folder: has(context.cwd)
  run_shell_command: *shell

budgets:
  payouts: {tools: [pay], per: [agent.id], window: forever, spend: args.amount, limit: 1000, refund_failures: true}
  confirmations: {tools: [confirm], per: [agent.id], window: forever, limit: 1, refund_failures: true}
  waits: {tools: [wait], per: [agent.id], window: forever, limit: 1, refund_failures: true}
