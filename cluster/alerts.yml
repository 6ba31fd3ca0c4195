# Prometheus rules for a cluster that is scraped as the job `mitr`. docs/monitoring.md says what to do about each.
groups:
  - name: mitr
    rules:
      - alert: MitrNodeDown
        expr: up{job="mitr"} == 0
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} does not answer."}

      - alert: MitrNodeNotServing
        expr: mitr_serving == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} runs but takes no calls. Its /readyz says why."}

      # A leader that is cut off still calls itself the leader, so the voters are counted too.
      - alert: MitrNoQuorum
        expr: >
          max by (job) (up{job="mitr"}) unless on (job)
          (mitr_has_leader == 1 and mitr_voters_reachable > mitr_voters / 2)
        for: 30s
        labels: {severity: critical}
        annotations: {summary: "No node can commit, so no call runs."}

      - alert: MitrClockInDoubt
        expr: mitr_clock_in_doubt == 1 and mitr_voters_reachable > mitr_voters / 2
        for: 30s
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} has no time to decide by. Its /readyz says why."}

      - alert: MitrCapNearlyFull
        expr: max by (job, limit) (mitr_cap_use) > 0.8
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Someone has used {{ $value | humanizePercentage }} of {{ $labels.limit }}."}

      - alert: MitrVoterUnreachable
        expr: max by (job) (mitr_voters - mitr_voters_reachable) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Some voters cannot reach each other."}

      - alert: MitrManyElections
        expr: max by (job) (delta(mitr_term[15m])) > 5
        labels: {severity: warning}
        annotations: {summary: "The lead keeps changing."}

      - alert: MitrNodeLags
        expr: mitr_lag_records > 10000
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} is {{ $value }} records behind."}

      - alert: MitrDecidersDisagree
        expr: increase(mitr_disagreements_total[1h]) > 0
        labels: {severity: critical}
        annotations: {summary: "The evaluator and Z3 differed on a call at {{ $labels.instance }}. It was refused."}

      - alert: MitrSolverGivesUp
        expr: increase(mitr_solver_unknowns_total[10m]) > 5
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} refuses calls because Z3 does not answer in time."}

      - alert: MitrCallsGetNoVerdict
        expr: sum by (job, instance) (rate(mitr_errors_total{status=~"429|503"}[5m])) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} answers with 429 or 503."}

      - alert: MitrCallsSlow
        expr: histogram_quantile(0.99, rate(mitr_call_duration_seconds_bucket[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "One call in a hundred takes over a second at {{ $labels.instance }}."}

      - alert: MitrCertificateExpires
        expr: mitr_certificate_left_seconds < 14 * 24 * 3600
        labels: {severity: warning}
        annotations: {summary: "The {{ $labels.port }} certificate of {{ $labels.instance }} has under two weeks left."}

      - alert: MitrCertificateRefused
        expr: mitr_certificate_refused == 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} cannot use the files of its {{ $labels.port }} certificate."}

      - alert: MitrNoticesLate
        expr: max by (job) (mitr_notice_delay_seconds) > 600
        labels: {severity: warning}
        annotations: {summary: "A webhook has taken no notice for ten minutes."}

      - alert: MitrAgentsHalted
        expr: sum by (job) (increase(mitr_decisions_total{verdict="halt"}[10m])) > 0
        labels: {severity: info}
        annotations: {summary: "An agent was refused too often in a row."}

      - alert: MitrHoldWaits
        expr: max by (job) (mitr_oldest_hold_age_seconds) > 24 * 3600
        labels: {severity: info}
        annotations: {summary: "A call has been in the queue for over a day."}

      # An idle journal needs no new checkpoint, so age alone is no fault.
      - alert: MitrCheckpointLate
        expr: mitr_checkpoint_age_seconds > 60 and mitr_unsigned_records > 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} has records that no checkpoint signs."}

      - alert: MitrAnchorLate
        expr: >
          count by (job) (
          (mitr_anchor_age_seconds > 26 * 3600 or (mitr_unanchored_seals > 0 unless mitr_anchor_age_seconds))
          and mitr_calendars > 0)
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "No calendar has taken the last day's seal."}

      - alert: MitrArchiveLate
        expr: mitr_archive_delay_seconds > 600
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} cannot write to the archive or read from it, so its disk is filling."}

      - alert: MitrErasureLate
        expr: mitr_pending_erasures > 0
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} has had an erasure to carry out for an hour."}

      - alert: MitrSealPending
        expr: max by (job) (mitr_pending_seal_age_seconds) > 24 * 3600
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "A calendar has taken a seal, and named no Bitcoin block for a day."}
