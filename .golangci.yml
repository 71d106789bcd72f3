version: "2"
run:
  build-tags: [browser, clients, pipeline]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - wastedassign
  settings:
    misspell:
      ignore-rules: [cancelled, cancelling]
    errcheck:
      # Output to a terminal has nowhere better to report its failure.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
