SHELL := bash
.SHELLFLAGS := -eu -o pipefail -c
.DEFAULT_GOAL := build

ifndef VERSION
VERSION := $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
endif
BENCH ?= .
PLATFORMS ?= linux/amd64,linux/arm64,darwin/amd64,darwin/arm64

OUT := $(CURDIR)/out
# gRPC's trace pages use templates, which make the linker keep every method of every type. Without them
# the programs are a third smaller, on disk and in memory.
BUILD := -tags grpcnotrace -ldflags '-X main.version=$(VERSION)'

# Property tests draw the same cases on every run. RAPID_SEED=0 draws new ones.
RAPID_SEED ?= 1

export TESTFLAGS RAPID_SEED
export PATH := $(PATH):$(OUT)/tools/bin

# Like the released programs, these do without a C library, since the agent goes onto hosts of any age.
.PHONY: build
build: ## Build out/pilot-status and out/pilot-status-agent
	CGO_ENABLED=0 go build $(BUILD) -o '$(OUT)/' ./pilot/cmd/...

.PHONY: run
run: out/sandbox.kubeconfig ## Run a small demo mesh on loopback and watch its health; needs only Go

# make passes no SIGINT on to a recipe, but deletes the recipe's file. The demo stops when its kubeconfig is gone.
out/sandbox.kubeconfig: build
	@go build -C tools -o '$(OUT)/tools/run' ./cmd/run
	@PILOT_STATUS_BIN='$(OUT)' exec '$(OUT)/tools/run'

# End-to-end tests mostly wait for probes, so far more of them run at once than there are cores; the harness starts each
# when the machine has time for it. They test binaries that Go's test cache cannot see, hence -count=1.
UNIT := go test -json -race $$TESTFLAGS ./...
# The packages that wait longest start first, so that the others fill their pauses.
E2E := go test -C tools -json -vet=off -count=1 -p 4 -parallel 12 -timeout 40m $$TESTFLAGS ./soak ./e2e/guards ./e2e/replicas ./...
# The simulation of the core is built only without the race detector.
SIMULATION := go test -json -run "Seeded|SameRun|SwitchedOff" $$TESTFLAGS ./pilot/internal/decision

.PHONY: check
check: ## Run the unit tests and 100 seeds of the simulation, without the race detector
	go test -skip 'Seeded|SwitchedOff' ./...
	go test -run Seeded ./pilot/internal/decision -seeds 100

.PHONY: test
test: build ## Run every test, and name those that had to be left out; TESTFLAGS go to `go test`
	@tools/install.sh kube-apiserver kubectl helm mysql-server || echo 'Tests that need what is missing will be skipped.'
	go build -race -o '$(OUT)/race/' ./pilot/cmd/...
	@go build -C tools -o '$(OUT)/tools/' gotest.tools/gotestsum
	@PILOT_STATUS_BIN='$(OUT)' PILOT_STATUS_RACE_BIN='$(OUT)/race' '$(OUT)/tools/gotestsum' --format pkgname --format-hide-empty-pkg --raw-command -- \
		bash -c '$(UNIT) || failed=1; $(SIMULATION) || failed=1; $(E2E) && exit $${failed:-0}'

# A cache that checkouts share holds the paths of another, where the linter cannot see which findings are waived.
.PHONY: lint
lint: export GOLANGCI_LINT_CACHE := $(OUT)/lint-cache
lint: ## Run golangci-lint on both modules
	@tools/install.sh golangci-lint
	golangci-lint run ./...
	cd tools && golangci-lint run ./...

.PHONY: install
install: ## Install both programs in GOBIN (by default ~/go/bin)
	CGO_ENABLED=0 go install $(BUILD) ./pilot/cmd/...

.PHONY: dist
dist: ## Build archives, an OCI image and checksums in out/dist, for VERSION and PLATFORMS
	go run -C tools ./cmd/dist -version '$(VERSION)' -platforms '$(PLATFORMS)' -out '$(OUT)/dist'

.PHONY: push
push: ## Push the image and the chart to REGISTRY, and print the command that installs them
	@go run -C tools ./cmd/dist -version '$(VERSION)' -platforms '$(PLATFORMS)' -push -registry '$(REGISTRY)'

RENDER := helm template --namespace istio-system

.PHONY: manifests
manifests: ## Render manifests/pilot-status.yaml and the sidecar's RBAC from the chart, and copy the alerts into it
	@tools/install.sh helm
	cp manifests/monitoring/alerts.yaml manifests/charts/pilot-status/files/
	$(RENDER) pilot-status manifests/charts/pilot-status --no-hooks > manifests/pilot-status.yaml
	$(RENDER) pilot-status-sidecar manifests/charts/pilot-status --show-only templates/rbac.yaml \
		--set serviceAccount.name=istiod,revision=default,tls.fromMesh=true > manifests/istiod-sidecar/rbac.yaml

.PHONY: bench
bench: build ## Run the benchmarks whose names match BENCH
	@tools/install.sh kube-apiserver helm || true
	PILOT_STATUS_BIN='$(OUT)' go test -C tools -count=1 -timeout 90m -run '^$$' -bench '$(BENCH)' -benchtime 1x ./bench

.PHONY: soak
soak: ## Run the soak test; SOAK holds its arguments
	@tools/install.sh kube-apiserver helm || true
	cd tools && go run ./cmd/soak $(SOAK)

.PHONY: tools
tools: ## Install kube-apiserver, kubectl, helm and golangci-lint in out/tools, unless they are on PATH
	@tools/install.sh kube-apiserver kubectl helm golangci-lint

.PHONY: clean
clean: ## Delete out/
	rm -rf '$(OUT)'

.PHONY: help
help: ## List the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / {printf "  %-10s %s\n", $$1, $$2}' $(MAKEFILE_LIST)
