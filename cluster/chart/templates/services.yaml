apiVersion: v1
kind: Service
metadata:
  {{- include "mitr.metadata" (list . "api" "") | nindent 2 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "mitr.selector" (list . "node") | nindent 4 }}
  ports:
    - {name: api, port: 7400, targetPort: api}
---
# Gives each node its name. Peers must find each other before any is ready.
apiVersion: v1
kind: Service
metadata:
  {{- include "mitr.metadata" (list . "node" "-nodes") | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "mitr.selector" (list . "node") | nindent 4 }}
  ports:
    - {name: api, port: 7400, targetPort: api}
    - {name: peers, port: 7500, targetPort: peers}
