policy: confirming

tools:
  pay:
    tier: R5
    queue: {auto: true}
    rules:
      small:
        require: args.amount <= 100 || confirmed() || signed() >= 1
        message: Above 100 a person must agree.
      bounded: args.amount <= 1000
  notify: {tier: R4, keep: [to], rules: {seen_first: confirmed()}}
  confirm: {tier: R1, rules: {seen_first: confirmed()}}
  get_order: {tier: R0}
