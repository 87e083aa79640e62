{{/* The functions of Helmfile that Helm lacks, or has in another form. */}}

{{/* get PATH [DEFAULT] MAP */}}
{{ define "k8slint.get" }}
  {{ $value := last .args }}
  {{ $found := true }}
  {{ range splitList "." (first .args) | compact }}
    {{ $found = and $found (kindIs "map" $value) (hasKey $value .) }}
    {{ if $found }}{{ $value = index $value . }}{{ end }}
  {{ end }}
  {{ if $found }}
    {{ $_ := set . "out" $value }}
  {{ else if eq (len .args) 3 }}
    {{ $_ := set . "out" (index .args 1) }}
  {{ else }}
    {{ fail (print "no value for " (first .args)) }}
  {{ end }}
{{ end }}

{{ define "k8slint.getOrNil" }}
  {{ include "k8slint.get" (set . "args" (list (first .args) nil (last .args))) }}
{{ end }}

{{ define "k8slint.sprigGet" }}{{ $_ := set . "out" (get (first .args) (last .args)) }}{{ end }}

{{/* setValueAtPath PATH VALUE MAP */}}
{{ define "k8slint.setValueAtPath" }}
  {{ $steps := splitList "." (first .args) }}
  {{ $holder := last .args }}
  {{ range initial $steps }}{{ $holder = index $holder . }}{{ end }}
  {{ $_ := set $holder (last $steps) (index .args 1) }}
  {{ $_ := set . "out" (last .args) }}
{{ end }}

{{ define "k8slint.toYaml" }}{{ $_ := set . "out" (print (toYaml (first .args)) "\n") }}{{ end }}

{{/* k8slint answers such a question, and calls again. */}}
{{ define "k8slint-ask" }}
  {{ $question := print .function ":" (b64enc .folder) ":" (first .args | b64enc) }}
  {{ include "k8slint.answers" . }}
  {{ if not (hasKey .answers $question) }}{{ fail (print "k8slint-ask:" $question) }}{{ end }}
  {{ $_ := set . "out" (index .answers $question) }}
{{ end }}

{{ define "k8slint.readFile" }}{{ include "k8slint-ask" (set . "function" "readFile") }}{{ end }}
{{ define "k8slint.readDir" }}{{ include "k8slint-ask" (set . "function" "readDir") }}{{ end }}
{{ define "k8slint.isFile" }}{{ include "k8slint-ask" (set . "function" "isFile") }}{{ end }}
{{ define "k8slint.isDir" }}{{ include "k8slint-ask" (set . "function" "isDir") }}{{ end }}

{{ define "k8slint.readDirEntries" }}
  {{ include "k8slint-ask" (set . "function" "readDirEntries") }}
{{ end }}

{{/* The text has to be rewritten first, like any other. */}}
{{ define "k8slint.tpl" }}
  {{ include "k8slint-ask" (set . "function" "tpl") }}
  {{ $_ := set . "out" (tpl .out (last .args)) }}
{{ end }}

{{/* The variables are those of the configuration, never those of the process. */}}
{{ define "k8slint.env" }}
  {{ include "k8slint-variables" . }}
  {{ $_ := set . "out" (get .variables (first .args)) }}
{{ end }}

{{ define "k8slint.requiredEnv" }}
  {{ include "k8slint.env" . }}
  {{ if not .out }}{{ fail (print "k8slint-needs:requiredEnv:" (first .args)) }}{{ end }}
{{ end }}

{{ define "k8slint.expandenv" }}
  {{ include "k8slint-variables" . }}
  {{ $text := first .args }}
  {{ range $name, $value := .variables }}
    {{ $text = regexReplaceAllLiteral (printf `\$\{%s\}|\$%s\b` $name $name) $text $value }}
  {{ end }}
  {{ $_ := set . "out" (regexReplaceAll `\$\{\w*\}|\$\w+` $text "") }}
{{ end }}

{{ define "k8slint.exec" }}{{ fail "k8slint-needs:exec:" }}{{ end }}
{{ define "k8slint.envExec" }}{{ fail "k8slint-needs:envExec:" }}{{ end }}
{{ define "k8slint.fetchSecretValue" }}{{ fail "k8slint-needs:fetchSecretValue:" }}{{ end }}
{{ define "k8slint.expandSecretRefs" }}{{ fail "k8slint-needs:expandSecretRefs:" }}{{ end }}
