{{- $name := include "mitr.name" . }}
{{- $service := printf "%s.%s" $name .Release.Namespace }}
{{- $hosts := concat (list $name $service (print $service ".svc") (print $service ".svc.cluster.local")) .Values.extraHosts }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "mitr.metadata" (list . "admin" "-admin") | nindent 2 }}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "mitr.selector" (list . "admin") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "mitr.selector" (list . "admin") | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      {{- include "mitr.pod" . | nindent 6 }}
      serviceAccountName: {{ $name }}-admin
      containers:
        - name: admin
          {{- include "mitr.container" . | nindent 10 }}
          command: [mitr-pod, keep]
          env:
            - {name: NAME, value: {{ quote $name }}}
            - {name: NAMESPACE, value: {{ quote .Release.Namespace }}}
            - {name: RELEASE, value: {{ quote .Release.Name }}}
            - {name: REPLICAS, value: {{ quote .Values.replicas }}}
            - {name: CLIENT_HOSTS, value: {{ join " " $hosts | quote }}}
            - {name: POLICY, value: {{ empty .Values.policy | ternary "/etc/mitr-policy.yaml" "/policy/policy.yaml" }}}
            - {name: INIT_FLAGS, value: "{{ range $limit, $value := .Values.settings }}--set {{ $limit }}={{ int64 $value }} {{ end }}"}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.policy }}
            - {name: policy, mountPath: /policy, readOnly: true}
            {{- end }}
      volumes:
        # The keys touch no disk here.
        - {name: tmp, emptyDir: {medium: Memory, sizeLimit: 64Mi}}
{{- if .Values.policy }}
        - {name: policy, configMap: {name: {{ $name }}-first-policy}}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "mitr.metadata" (list . "admin" "-first-policy") | nindent 2 }}
data:
  policy.yaml: {{ toJson .Values.policy }}
{{- end }}
