# The first policy of the docker-compose cluster. Replace it with `mitr policy apply`.
policy: starter

tools:
  get_balance:
    tier: R0
    args:
      account: {type: string}

  pay:
    tier: R5
    args:
      account: {type: string}
      amount: {type: number, multipleOf: 0.01, exclusiveMinimum: 0}
    rules:
      single_signature:
        require: args.amount <= 1000 || signed('director') >= 1
        message: Above 1,000 a director must sign.
    adjust: [amount]

budgets:
  daily_payments:
    tools: [pay]
    per: [args.account]
    window: day
    spend: args.amount
    limit: 10000
