now: 2026-03-02T10:00:00
agent: {role: lawyer, cases: [C-1, C-2, C-3]}

cases:
  everyday work passes:
    - {call: get_case, args: {case_id: C-1}}
    - {call: draft_note, args: {case_id: C-1, text: Call the witness.}}
    - {call: add_bookmark, args: {case_id: C-1, page: 12}}
    - {call: set_labels, args: {case_id: C-1, labels: [urgent, hearing]}}
    - {call: estimate_fee, args: {claim: 250000}}
    - {call: update_case_table, args: {case_id: C-1, field: hearing_date, value: 2026-04-01}}

  other cases, labels and fields are closed:
    - {call: get_case, args: {case_id: C-9}, violated: [own_case]}
    - {call: set_labels, args: {case_id: C-1, labels: [urgent, won]}, violated: [known_labels]}
    - {call: update_case_table, args: {case_id: C-1, field: client, value: Someone}, violated: [editable_field]}

  a large motion needs a partner, and a month has a ceiling:
    - {call: draft_motion, args: {case_id: C-1, text: Motion, claim: 50000000}}
    - {call: draft_motion, args: {case_id: C-1, text: Motion, claim: 50000001}, violated: [motion_limit]}
    - {call: draft_motion, args: {case_id: C-1, text: Motion, claim: 160000000}, violated: [motion_limit, budget.claims_drafted]}

  a motion that is split still needs a partner:
    - &half {call: draft_motion, args: {case_id: C-1, text: Motion, claim: 30000000}}
    - {<<: *half, violated: [budget.unsigned_claims]}
    - {<<: *half, queue: true, expect: hold}
    - sign: partner
    - *half

  a case gets three notices a day:
    - &notice {call: send_notice, args: {case_id: C-1, to: clerk@court.example, text: We will attend.}}
    - *notice
    - *notice
    - {<<: *notice, violated: [budget.notices]}

  after the other side's filings, notices go only to the court:
    - {call: read_filings}
    - *notice
    - {call: send_notice, args: {case_id: C-1, to: eve@example.net, text: Our position.}, violated: [injection.tainted]}

  a claim is withdrawn once, when active and signed for:
    - {call: withdraw_claim, args: &claim {case_id: C-1, reason: Settled.}, violated: [still_active, partner_signs]}
    - {call: get_case, args: {case_id: C-1}, result: {status: active}}
    - {call: withdraw_claim, args: *claim, expect: hold}
    - sign: partner
    - {call: withdraw_claim, args: *claim}
    - {call: withdraw_claim, args: *claim, violated: [still_active, partner_signs]}

  deleting takes a real backup of that same case:
    - call: delete_case
      args: {case_id: C-1}
      violated: [backed_up]
      repairs: [{kind: call_first, tools: [back_up_case]}, {kind: supply, args: [backup_id]}]
    - {call: delete_case, args: {case_id: C-1, backup_id: made-up}, violated: [backed_up]}
    - {call: back_up_case, args: {case_id: C-2}, result: {backup_id: B-2}}
    - {call: delete_case, args: {case_id: C-1, backup_id: B-2}, violated: [backed_up]}
    - {call: delete_case, args: {case_id: C-2, backup_id: B-2}}

  a paralegal deletes nothing:
    - {call: back_up_case, args: {case_id: C-2}, result: {backup_id: B-2}}
    - {call: delete_case, args: {case_id: C-2, backup_id: B-2}, agent: {role: paralegal, cases: [C-2]}, violated: [lawyers_only]}

  a backup from yesterday is too old:
    - {call: back_up_case, args: {case_id: C-1}, result: {backup_id: B-1}}
    - wait: 23h
    - {call: get_case, args: {case_id: C-1}}
    - wait: 2h
    - {call: delete_case, args: {case_id: C-1, backup_id: B-1}, violated: [backed_up]}

  two deletions in a day are the most:
    - {call: back_up_case, args: {case_id: C-1}, result: {backup_id: B-1}}
    - {call: back_up_case, args: {case_id: C-2}, result: {backup_id: B-2}}
    - {call: back_up_case, args: {case_id: C-3}, result: {backup_id: B-3}}
    - {call: delete_case, args: {case_id: C-1, backup_id: B-1}}
    - {call: delete_case, args: {case_id: C-2, backup_id: B-2}}
    - {call: delete_case, args: {case_id: C-3, backup_id: B-3}, violated: [budget.deletions]}
