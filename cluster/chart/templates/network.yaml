{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "mitr.metadata" (list . "node" "") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "mitr.selector" (list . "node") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 7500}]
      from:
        - podSelector:
            matchLabels:
              {{- include "mitr.selector" (list . "node") | nindent 14 }}
    # An empty `from` would let everyone in, so the admin pod is always listed.
    - ports: [{port: 7400}]
      from:
        - podSelector:
            matchLabels:
              {{- include "mitr.selector" (list . "admin") | nindent 14 }}
        {{- range .Values.networkPolicy.clients }}
        - {{ toJson . }}
        {{- end }}
        {{- range ternary .Values.monitoring.from list .Values.monitoring.enabled }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
