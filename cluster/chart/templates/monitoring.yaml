{{- if .Values.monitoring.enabled }}
{{- $name := include "mitr.name" . }}
{{- $job := printf "%s/%s" .Release.Namespace $name }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "mitr.metadata" (list . "monitoring" "") | nindent 2 }}
    {{- range $label, $value := .Values.monitoring.labels }}
    {{ quote $label }}: {{ quote $value }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "mitr.selector" (list . "node") | nindent 6 }}
  endpoints:
    - port: api
      scheme: https
      interval: {{ quote .Values.monitoring.interval }}
      tlsConfig:
        ca:
          configMap: {name: {{ $name }}-ca, key: ca.pem}
        serverName: {{ $name }}.{{ .Release.Namespace }}.svc
      relabelings:
        - {action: replace, targetLabel: job, replacement: {{ quote $job }}}
        - {action: replace, targetLabel: instance, sourceLabels: [__meta_kubernetes_pod_name]}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "mitr.metadata" (list . "monitoring" "") | nindent 2 }}
    {{- range $label, $value := .Values.monitoring.labels }}
    {{ quote $label }}: {{ quote $value }}
    {{- end }}
spec: {{ .Files.Get "alerts.yml" | replace `job="mitr"` (printf "job=%q" $job) | fromYaml | toJson }}
{{- end }}
