{{/* The functions of an ApplicationSet that Helm lacks. */}}

{{ define "k8slint.normalize" }}
  {{ $name := regexReplaceAll "[^-a-z0-9.]" (lower (last .args)) "-" }}
  {{ $_ := set . "out" ($name | trunc 253 | trimAll "-.") }}
{{ end }}

{{/* slugify [LENGTH [SMART]] NAME */}}
{{ define "k8slint.slugify" }}
  {{ $options := initial .args }}
  {{ $length := first $options | default 50 | int }}
  {{ $slug := regexReplaceAll "[^a-z0-9]+" (lower (last .args)) "-" | trimAll "-" }}
  {{ if gt (len $slug) $length }}
    {{ $start := trunc (add1 $length | int) $slug }}
    {{ if and (contains "-" $start) (not (has false $options)) }}
      {{ $slug = regexReplaceAll "-[^-]*$" $start "" }}
    {{ end }}
  {{ end }}
  {{ $_ := set . "out" (trunc $length $slug | trimAll "-") }}
{{ end }}
