# The shares below are starting points: set them a little above what your own traffic shows.
# Each needs some volume too, so that one bad turn on a quiet night pages nobody.
groups:
  - name: paidup
    rules:
      - alert: PaidupDown
        expr: up{job="paidup"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: paidup does not answer. Applications that call their model through it are down too.

      - alert: PaidupServerErrors
        expr: |
          sum by (job) (rate(paidup_http_requests_total{route!="upstream", status=~"5.."}[5m]))
            / sum by (job) (rate(paidup_http_requests_total{route!="upstream"}[5m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Over 5% of API requests fail. Check the store and its disk.

      - alert: PaidupAnswersNotChecked
        expr: sum by (job, cause) (rate(paidup_proxy_failures_total[5m])) > 0.02
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The proxy is failing to check answers. The cause label says why.

      - alert: PaidupClaimsUnchecked
        expr: |
          sum by (job) (rate(paidup_claims_total{status="unchecked"}[15m]))
            / sum by (job) (rate(paidup_claims_total[15m])) > 0.1
          and sum by (job) (increase(paidup_claims_total[15m])) > 50
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 10% of claims are unchecked. The reason label of paidup_claims_total says why.

      - alert: PaidupClaimsContradicted
        expr: |
          sum by (job) (rate(paidup_claims_total{status=~"refuted|contested"}[15m]))
            / sum by (job) (rate(paidup_claims_total[15m])) > 0.1
          and sum by (job) (increase(paidup_claims_total[15m])) > 50
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Evidence contradicts over 10% of claims. The dashboard lists the beliefs.

      - alert: PaidupEchoes
        expr: sum by (job) (increase(paidup_claims_total{reason="echo"}[1h])) > 20
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The model's own words keep coming back as its evidence. Find what saves them.

      - alert: PaidupEvidenceNotFound
        expr: |
          sum by (job) (rate(paidup_proxy_evidence_total{found!="context"}[15m]))
            / sum by (job) (rate(paidup_proxy_evidence_total[15m])) > 0.9
          and sum by (job) (increase(paidup_proxy_evidence_total[15m])) > 20
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The proxy finds no retrieved context. Configure the prompt's fence, or declare the evidence.

      - alert: PaidupAuditsStarved
        expr: |
          sum by (job) (rate(paidup_audits_total{outcome=~"deferred|failed"}[15m]))
            / sum by (job) (rate(paidup_audits_total[15m])) > 0.5
          and sum by (job) (increase(paidup_audits_total[15m])) > 20
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over half of the audits are deferred or fail. Raise the audit budget, or mend the retriever.

      # The gauge alone would keep firing after traffic stops, since only a retrieval closes a breaker.
      - alert: PaidupRetrieverDown
        expr: |
          max by (job, retriever) (paidup_retriever_breaker_open) == 1
          and sum by (job, retriever) (rate(paidup_retriever_requests_total{result!="ok"}[5m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A retriever's circuit breaker is open, so audits fail.
