{{- $name := include "mitr.name" . }}
{{- range $component, $end := dict "node" "" "admin" "-admin" }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "mitr.metadata" (list $ $component $end) | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "mitr.metadata" (list $ $component $end) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}{{ $end }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}{{ $end }}, namespace: {{ quote $.Release.Namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "mitr.metadata" (list $ $component $end) | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [{{ $name }}-ca], verbs: [get]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [{{ $name }}-folders], verbs: [get, patch]}
  {{- if eq $component "admin" }}
  - {apiGroups: [""], resources: [secrets], resourceNames: [{{ $name }}-folders], verbs: [delete]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [{{ $name }}-keys], verbs: [get]}
  # Kubernetes cannot limit this verb to a name.
  - {apiGroups: [""], resources: [configmaps, secrets], verbs: [create]}
  {{- end }}
{{- end }}
