{{- range $component := list "api" "worker" }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "orchestrator.metadata" (list $ $component) | nindent 2 }}
spec:
  maxUnavailable: 1
  # While PostgreSQL or Temporal is down no pod is ready, and that must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "orchestrator.selector" (list $ $component) | nindent 6 }}
{{- end }}
