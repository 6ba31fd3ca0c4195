# For `promtool test rules`. Each case lists every alert that fires.
rule_files: [../cluster/alerts.yml]
tests:
  - name: an idle cluster with no calendars is quiet
    interval: 1m
    input_series:
      - {series: 'up{job="mitr", instance="n1"}', values: 1x90}
      - {series: 'mitr_has_leader{job="mitr", instance="n1"}', values: 1x90}
      - {series: 'mitr_voters{job="mitr", instance="n1"}', values: 3x90}
      - {series: 'mitr_voters_reachable{job="mitr", instance="n1"}', values: 3x90}
      - {series: 'mitr_checkpoint_age_seconds{job="mitr", instance="n1"}', values: 0+60x90}
      - {series: 'mitr_unsigned_records{job="mitr", instance="n1"}', values: 0x90}
      - {series: 'mitr_unanchored_seals{job="mitr", instance="n1"}', values: 4x90}
      - {series: 'mitr_calendars{job="mitr", instance="n1"}', values: 0x90}
    promql_expr_test:
      - {expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 80m, exp_samples: []}

  - name: a leader that is cut off has no quorum, and signs and anchors nothing
    interval: 1m
    input_series:
      - {series: 'up{job="mitr", instance="n1"}', values: 1x90}
      - {series: 'mitr_has_leader{job="mitr", instance="n1"}', values: 1x90}
      - {series: 'mitr_voters{job="mitr", instance="n1"}', values: 3x90}
      - {series: 'mitr_voters_reachable{job="mitr", instance="n1"}', values: 1x90}
      - {series: 'mitr_checkpoint_age_seconds{job="mitr", instance="n1"}', values: 0+60x90}
      - {series: 'mitr_unsigned_records{job="mitr", instance="n1"}', values: 2x90}
      - {series: 'mitr_unanchored_seals{job="mitr", instance="n1"}', values: 1x90}
      - {series: 'mitr_calendars{job="mitr", instance="n1"}', values: 4x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 80m
        exp_samples:
          - {labels: '{alertname="MitrNoQuorum"}', value: 1}
          - {labels: '{alertname="MitrVoterUnreachable"}', value: 1}
          - {labels: '{alertname="MitrCheckpointLate"}', value: 1}
          - {labels: '{alertname="MitrAnchorLate"}', value: 1}

  - name: a seal that a calendar has taken stays pending
    interval: 1m
    input_series:
      - {series: 'mitr_pending_seal_age_seconds{job="mitr", instance="n1"}', values: 84000+60x120}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="MitrSealPending"}', eval_time: 30m, exp_samples: []}
      - expr: 'count(ALERTS{alertname="MitrSealPending", alertstate="firing"})'
        eval_time: 110m
        exp_samples: [{labels: '{}', value: 1}]

  - name: the archive fails, and an erasure is not carried out
    interval: 1m
    input_series:
      - {series: 'mitr_archive_delay_seconds{job="mitr", instance="n1"}', values: 0+60x80}
      - {series: 'mitr_pending_erasures{job="mitr", instance="n1"}', values: 1x80}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="MitrArchiveLate"}', eval_time: 9m, exp_samples: []}
      - expr: 'count(ALERTS{alertname=~"MitrArchiveLate|MitrErasureLate", alertstate="firing"})'
        eval_time: 70m
        exp_samples: [{labels: '{}', value: 2}]

  - name: with every node down there is no quorum, and an earlier disagreement still shows
    interval: 1m
    input_series:
      - {series: 'up{job="mitr", instance="n1"}', values: 1x4 0x10}
      - {series: 'mitr_disagreements_total{job="mitr", instance="n1"}', values: 0 0 1 1 1}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="MitrNoQuorum"}', value: 1}
          - {labels: '{alertname="MitrNodeDown"}', value: 1}
          - {labels: '{alertname="MitrDecidersDisagree"}', value: 1}

  - name: clocks in doubt, and one cap of two nearly full
    interval: 1m
    input_series:
      - {series: 'mitr_voters{job="mitr", instance="n1"}', values: 3x10}
      - {series: 'mitr_voters_reachable{job="mitr", instance="n1"}', values: 3x10}
      - {series: 'mitr_clock_in_doubt{job="mitr", instance="n1"}', values: 1x10}
      - {series: 'mitr_cap_use{job="mitr", instance="n1", limit="agent_bytes"}', values: 0.9x10}
      - {series: 'mitr_cap_use{job="mitr", instance="n1", limit="state_bytes"}', values: 0.2x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="MitrClockInDoubt"}', value: 1}
          - {labels: '{alertname="MitrCapNearlyFull"}', value: 1}

  - name: one certificate of two is near its end and its renewal is refused, and a webhook fails
    interval: 1m
    input_series:
      - {series: 'mitr_certificate_left_seconds{job="mitr", instance="n1", port="client"}', values: 86400-60x15}
      - {series: 'mitr_certificate_left_seconds{job="mitr", instance="n1", port="peer"}', values: 9000000-60x15}
      - {series: 'mitr_certificate_refused{job="mitr", instance="n1", port="client"}', values: 1x15}
      - {series: 'mitr_certificate_refused{job="mitr", instance="n1", port="peer"}', values: 0x15}
      - {series: 'mitr_notice_delay_seconds{job="mitr", instance="n1"}', values: 0+60x15}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="MitrCertificateExpires"}', value: 1}
          - {labels: '{alertname="MitrCertificateRefused"}', value: 1}
          - {labels: '{alertname="MitrNoticesLate"}', value: 1}
