# Shared by both modules, and applied to tests too.
version: "2"

run:
  allow-serial-runners: true

linters:
  default: standard
  enable:
    - asasalint
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - exhaustive
    - forbidigo
    - gocheckcompilerdirectives
    - gochecknoglobals
    - gochecknoinits
    - gocritic
    - intrange
    - makezero
    - mirror
    - misspell
    - modernize
    - nilnesserr
    - nolintlint
    - nosprintfhostport
    - predeclared
    - reassign
    - revive
    - sloglint
    - thelper
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        everywhere:
          deny:
            - pkg: istio.io/istio
              desc: istiod links this module, so it cannot depend on istiod
            - pkg: k8s.io/kubernetes
              desc: it is not a library
            - pkg: sync/atomic
              desc: use go.uber.org/atomic
        programs:
          files: ["**/pilot/**", "!$test"]
          deny:
            - pkg: k8s.io/client-go/kubernetes
              desc: it links every API group; use pilot/internal/kube/apiclient
            - pkg: sigs.k8s.io/gateway-api/pkg/client
              desc: it links every API group; use pilot/internal/kube/apiclient
    exhaustive:
      default-signifies-exhaustive: false
      # Only this project's sets are closed. The pattern matches every type whose path does not start with github.com/pi.
      ignore-enum-types: '^([^g]|g[^i]|github\.com/([^p]|p[^i]))'
    forbidigo:
      forbid:
        - pattern: ^synctest\.Test$
          msg: it can crash the race detector; use pkg/faketime
    nolintlint:
      require-explanation: true
      require-specific: true
    sloglint:
      no-global: all
      static-msg: true
    thelper:
      test: {begin: false}
      benchmark: {begin: false}
      tb: {begin: false, name: false}
  exclusions:
    presets:
      - std-error-handling

formatters:
  enable:
    - gci
    - gofumpt
  settings:
    gci:
      sections:
        - standard
        - default
        - prefix(github.com/pilot-status/pilot-status)

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
