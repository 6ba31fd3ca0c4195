{{/* It is part of each node's host name, so it never changes. A StatefulSet's name leaves room for eleven more characters. */}}
{{- define "mitr.name" -}}
{{- $name := ternary .Release.Name (printf "%s-mitr" .Release.Name) (contains "mitr" .Release.Name) -}}
{{- if not (regexMatch "^[a-z][a-z0-9-]{0,46}$" $name) -}}
{{- fail (printf "%s cannot name a Service: choose a shorter release name that starts with a letter and has no dot" $name) -}}
{{- end -}}
{{- $name -}}
{{- end }}

{{/* Takes the chart's context and a component. */}}
{{- define "mitr.selector" -}}
app.kubernetes.io/name: mitr
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* Takes the chart's context, a component, and the end of the object's name. */}}
{{- define "mitr.metadata" -}}
{{- $chart := first . -}}
name: {{ include "mitr.name" $chart }}{{ last . }}
namespace: {{ $chart.Release.Namespace | quote }}
labels:
  {{- include "mitr.selector" (initial .) | nindent 2 }}
  app.kubernetes.io/version: {{ $chart.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ $chart.Release.Service }}
{{- end }}

{{- define "mitr.pod" -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
{{- with .Values.priorityClassName }}
priorityClassName: {{ quote . }}
{{- end }}
{{- end }}

{{- define "mitr.container" -}}
{{- $repository := required "set image.repository to where you pushed the image of cluster/Dockerfile" .Values.image.repository -}}
image: {{ printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}
