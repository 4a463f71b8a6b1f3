# For `promtool test rules`. Each alert must wait, then fire for the troubled series alone.
rule_files:
  - alerts.yml

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="paidup", instance="a"}', values: 0+0x60}
      - {series: 'up{job="paidup", instance="b"}', values: 1+0x60}
    alert_rule_test:
      - {alertname: PaidupDown, eval_time: 1m}
      - alertname: PaidupDown
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: critical, job: paidup, instance: a}
            exp_annotations:
              summary: paidup does not answer. Applications that call their model through it are down too.

  - interval: 1m
    input_series:
      - {series: 'paidup_http_requests_total{job="ill", route="/paidup/v1/turns", status="503"}', values: 0+10x60}
      - {series: 'paidup_http_requests_total{job="ill", route="/paidup/v1/turns", status="200"}', values: 0+90x60}
      - {series: 'paidup_http_requests_total{job="well", route="upstream", status="502"}', values: 0+90x60}
    alert_rule_test:
      - {alertname: PaidupServerErrors, eval_time: 1m}
      - alertname: PaidupServerErrors
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: critical, job: ill}
            exp_annotations:
              summary: Over 5% of API requests fail. Check the store and its disk.

  - interval: 1m
    input_series:
      - {series: 'paidup_proxy_failures_total{job="ill", cause="overloaded"}', values: 0+5x60}
      - {series: 'paidup_proxy_failures_total{job="well", cause="deadline"}', values: 3+0x60}
    alert_rule_test:
      - {alertname: PaidupAnswersNotChecked, eval_time: 1m}
      - alertname: PaidupAnswersNotChecked
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, job: ill, cause: overloaded}
            exp_annotations:
              summary: The proxy is failing to check answers. The cause label says why.

  - interval: 1m
    input_series:
      - {series: 'paidup_claims_total{job="ill", status="unchecked"}', values: 0+20x60}
      - {series: 'paidup_claims_total{job="ill", status="paid"}', values: 0+80x60}
      - {series: 'paidup_claims_total{job="quiet", status="unchecked"}', values: 0+1x60}
    alert_rule_test:
      - {alertname: PaidupClaimsUnchecked, eval_time: 1m}
      - alertname: PaidupClaimsUnchecked
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, job: ill}
            exp_annotations:
              summary: Over 10% of claims are unchecked. The reason label of paidup_claims_total says why.

  - interval: 1m
    input_series:
      - {series: 'paidup_claims_total{job="ill", status="refuted"}', values: 0+8x60}
      - {series: 'paidup_claims_total{job="ill", status="contested"}', values: 0+8x60}
      - {series: 'paidup_claims_total{job="ill", status="paid"}', values: 0+84x60}
      - {series: 'paidup_claims_total{job="well", status="refuted"}', values: 0+2x60}
      - {series: 'paidup_claims_total{job="well", status="paid"}', values: 0+98x60}
    alert_rule_test:
      - {alertname: PaidupClaimsContradicted, eval_time: 1m}
      - alertname: PaidupClaimsContradicted
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, job: ill}
            exp_annotations:
              summary: Evidence contradicts over 10% of claims. The dashboard lists the beliefs.

  - interval: 1m
    input_series:
      - {series: 'paidup_claims_total{job="ill", reason="echo"}', values: 0+2x60}
      - {series: 'paidup_claims_total{job="well", reason="no_evidence"}', values: 0+2x60}
    alert_rule_test:
      - {alertname: PaidupEchoes, eval_time: 1m}
      - alertname: PaidupEchoes
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, job: ill}
            exp_annotations:
              summary: The model's own words keep coming back as its evidence. Find what saves them.

  - interval: 1m
    input_series:
      - {series: 'paidup_proxy_evidence_total{job="ill", found="system_text"}', values: 0+10x60}
      - {series: 'paidup_proxy_evidence_total{job="well", found="nothing"}', values: 0+10x60}
      - {series: 'paidup_proxy_evidence_total{job="well", found="context"}', values: 0+10x60}
    alert_rule_test:
      - {alertname: PaidupEvidenceNotFound, eval_time: 1m}
      - alertname: PaidupEvidenceNotFound
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, job: ill}
            exp_annotations:
              summary: The proxy finds no retrieved context. Configure the prompt's fence, or declare the evidence.

  - interval: 1m
    input_series:
      - {series: 'paidup_audits_total{job="ill", outcome="deferred"}', values: 0+10x60}
      - {series: 'paidup_audits_total{job="ill", outcome="paid"}', values: 0+5x60}
      - {series: 'paidup_audits_total{job="well", outcome="requested"}', values: 0+10x60}
    alert_rule_test:
      - {alertname: PaidupAuditsStarved, eval_time: 1m}
      - alertname: PaidupAuditsStarved
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, job: ill}
            exp_annotations:
              summary: Over half of the audits are deferred or fail. Raise the audit budget, or mend the retriever.

  - interval: 1m
    input_series:
      - {series: 'paidup_retriever_breaker_open{job="ill", retriever="qdrant"}', values: 1+0x60}
      - {series: 'paidup_retriever_requests_total{job="ill", retriever="qdrant", result="breaker_open"}', values: 0+3x60}
      - {series: 'paidup_retriever_breaker_open{job="quiet", retriever="qdrant"}', values: 1+0x60}
    alert_rule_test:
      - {alertname: PaidupRetrieverDown, eval_time: 1m}
      - alertname: PaidupRetrieverDown
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, job: ill, retriever: qdrant}
            exp_annotations:
              summary: A retriever's circuit breaker is open, so audits fail.
