version: "2"
run:
  tests: true
linters:
  default: standard
  enable: [bodyclose, errorlint, forbidigo, gocritic, misspell, nilnesserr, revive, unconvert, unparam, usestdlibvars, wastedassign]
  exclusions:
    rules:
      - {path: '_test\.go|internal/trace/json\.go', linters: [forbidigo]}
  settings:
    forbidigo:
      forbid:
        - {pattern: '^gjson\.Valid', msg: it recurses without a bound; use trace.ValidJSON}
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: error-strings
        - name: error-naming
        - name: indent-error-flow
        - name: receiver-naming
        - name: var-naming
        - name: unused-parameter
formatters:
  enable: [gofmt]
