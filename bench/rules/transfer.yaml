# The five conditions of transfer.rego: judged by the evaluator alone at R2, and proved by Z3 as well at R5.
policy: five-conditions

agent:
  role: {type: string}
  accounts: {type: array, items: {type: string}}

tables:
  limit: {clerk: 100000, treasurer: 500000}
  currencies: [RUB, EUR, USD]
  blocked: [P-13, P-666]

tools:
  transfer_r2: &transfer
    tier: R2
    args:
      account: {type: string}
      payee: {type: string}
      currency: {type: string}
      amount: {type: number}
    rules:
      own_account: args.account in agent.accounts
      positive: args.amount > 0
      within_limit: args.amount <= tables.limit[agent.role]
      known_currency: args.currency in tables.currencies
      payee_not_blocked: "!(args.payee in tables.blocked)"
  transfer_r5:
    <<: *transfer
    tier: R5
