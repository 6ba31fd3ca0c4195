# The five conditions of transfer.yaml.
package transfer

limit := {"clerk": 100000, "treasurer": 500000}

currencies := {"RUB", "EUR", "USD"}

blocked := {"P-13", "P-666"}

default allow := false

allow if {
	input.args.account in input.agent.accounts
	input.args.amount > 0
	input.args.amount <= limit[input.agent.role]
	input.args.currency in currencies
	not input.args.payee in blocked
}
