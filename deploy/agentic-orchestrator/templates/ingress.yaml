{{- if .Values.ingress.enabled }}
{{- $url := urlParse .Values.publicUrl }}
{{- $host := lower $url.hostname }}
{{- if or (ne $url.scheme "https") (trimSuffix "/" $url.path) (regexMatch "^[0-9.]+$|:" $host) }}
{{- fail "With an ingress, publicUrl must be https://HOST, with a host name and no path." }}
{{- end -}}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "orchestrator.metadata" (list . "api") | nindent 2 }}
  {{- with .Values.ingress.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ quote $host }}]
      {{- with .Values.ingress.tlsSecretName }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ include "orchestrator.name" . }}-api
                port: { name: http }
{{- end }}
