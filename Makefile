.DEFAULT_GOAL := help
.PHONY: help demo build dist check test test-readers test-producers test-python test-page wheel test-aws test-azure test-upgrade package deploy-aws deploy-azure soak bench lock

TARGET := $(or $(CARGO_TARGET_DIR),target)
# Without `bundled`, cargo links the prebuilt DuckDB in .tools/ instead of compiling it.
CARGO_FLAGS := --locked --no-default-features
# One feature set for every dev build, so that dependencies compile once.
DEV_FLAGS := $(CARGO_FLAGS) --workspace
INSTALL := scripts/install-tools
TEST_TOOLS := rust duckdb python java minio azurite catalogs trino postgresql
CHECK_TOOLS := rust rust-lints duckdb python azure-packages cargo-deny actionlint \
	terraform aws-provider azure-provider asl checkov
VENV := .tools/venv/bin
TERRAFORM := .tools/terraform/bin/terraform
UV := .tools/uv/bin/uv --quiet --system-certs --no-python-downloads
MATURIN := PATH="$(CURDIR)/.tools/maturin-venv/bin:$$PATH" maturin build --manifest-path python/Cargo.toml
DEV_WHEELS := $(abspath $(TARGET))/dev-wheels
ARCH := x86_64
FIRST_RELEASE := $(abspath $(TARGET))/release-0.1.0

ifeq ($(shell uname -s),Darwin)
LIBRARY := libduckdb.dylib
LOADER_PATH := DYLD_FALLBACK_LIBRARY_PATH
else
LIBRARY := libduckdb.so
LOADER_PATH := LD_LIBRARY_PATH
endif
TEST_ENV := AWS_EC2_METADATA_DISABLED=true \
	$(LOADER_PATH)="$(CURDIR)/.tools/duckdb$(if $($(LOADER_PATH)),:$($(LOADER_PATH)))"

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-14s %s\n", $$1, $$2 }' Makefile

demo: ## Load a shop's orders, apply a day of changes, and look at the table
	@$(INSTALL) rust duckdb
	cargo build $(CARGO_FLAGS) --package lakewright
	@examples/shop/demo.sh "$(TARGET)/debug/lakewright" "$(TARGET)/demo-lake"

build: ## Build a release: dist/bin/lakewright, and DuckDB's library in dist/lib
	@$(INSTALL) rust duckdb
	cargo build $(CARGO_FLAGS) --release --package lakewright --features clouds
	mkdir -p dist/bin dist/lib
	install -m 755 "$(TARGET)/release/lakewright" dist/bin/
	install -m 644 .tools/duckdb/$(LIBRARY) dist/lib/

dist: ## Pack a release that runs wherever it is unpacked: dist/lakewright-*.tar.gz
	@$(INSTALL) rust duckdb python3
	$(MAKE) build
	scripts/package-cli dist/bin/lakewright .tools/duckdb dist

wheel: ## Build the Python package, with DuckDB and the command inside: dist/lakewright-*.whl
	@$(INSTALL) rust duckdb maturin
	$(MATURIN) --release --out dist

check: ## Check formatting, lints, types, licences, the workflow and the Terraform modules
	@$(INSTALL) $(CHECK_TOOLS)
	cargo fmt --all --check
	.tools/cargo-deny/bin/cargo-deny --locked --workspace check --hide-inclusion-graph bans licenses sources
	.tools/actionlint/bin/actionlint .github/workflows/*.yml
	$(VENV)/ruff format --check
	$(VENV)/ruff check
	PYTHONPATH=.tools/azure-packages $(VENV)/mypy
	cargo clippy $(DEV_FLAGS) --all-targets --test clouds --test engines --test producers --test soak \
		-- -D warnings
	cargo clippy $(CARGO_FLAGS) --package lakewright -- -D warnings
	scripts/check-api
	scripts/check-aws
	scripts/check-azure

test: ## Install the readers and the clouds' stand-ins, and run every test
	@$(INSTALL) $(TEST_TOOLS)
	$(TEST_ENV) cargo test $(DEV_FLAGS) $(ARGS)

test-readers: ## Read one hard table in every outside engine that runs without a cloud
	@$(INSTALL) $(TEST_TOOLS) engines
	cargo build $(DEV_FLAGS) --bin lakewright
	$(TEST_ENV) cargo test $(DEV_FLAGS) --test engines $(ARGS)

test-producers: ## Follow real PostgreSQL and MySQL through real Debezium, and compare every cell
	@$(INSTALL) rust duckdb python java debezium postgresql mysql
	cargo build $(DEV_FLAGS) --bin lakewright
	$(TEST_ENV) cargo test $(DEV_FLAGS) --test producers $(ARGS)

test-python: ## Test a wheel in a new environment, beside pandas, Polars, DuckDB and dlt; WHEEL=FILE names one
	@$(INSTALL) rust duckdb maturin
ifndef WHEEL
	rm -rf "$(DEV_WHEELS)"
	$(MATURIN) --features clouds,as-in-workspace --strip --compression-method stored --out "$(DEV_WHEELS)"
endif
	venv=$$(mktemp -d) && trap 'rm -rf "$$venv"' EXIT && \
		$(UV) venv --python .tools/uv/bin/python "$$venv" && \
		$(UV) pip sync --require-hashes --python "$$venv" scripts/tools/python-tests.txt && \
		$(UV) pip install --no-index --python "$$venv" $(or $(WHEEL),"$(DEV_WHEELS)"/*.whl) && \
		cd "$$venv" && bin/pytest -q -p no:cacheprovider "$(CURDIR)/python/tests" $(ARGS)

test-page: ## Drive the status page in headless Chromium; its screenshots go to target/screenshots
	@$(INSTALL) rust duckdb page-tests chromium
	cargo build $(DEV_FLAGS) --bin lakewright
	LAKEWRIGHT_BINARY="$(abspath $(TARGET))/debug/lakewright" SCREENSHOTS="$(abspath $(TARGET))/screenshots" \
		.tools/page-tests-venv/bin/pytest -q -p no:cacheprovider tests/page $(ARGS)

test-aws: ## Deploy to an emulator of AWS and test it; PACKAGES=dist/aws/x86_64 tests those zips
	@$(INSTALL) rust duckdb python catalogs terraform aws-provider
ifndef PACKAGES
	cargo build $(DEV_FLAGS) --bins
	scripts/package-aws "$(TARGET)/debug/{}" .tools/duckdb "$(TARGET)/aws-packages"
endif
	$(TEST_ENV) LAKEWRIGHT_PACKAGES="$(abspath $(or $(PACKAGES),$(TARGET)/aws-packages))" \
		cargo test $(DEV_FLAGS) --test clouds aws::

test-azure: ## Test the Azure apps on Azurite; PACKAGES=dist/azure tests those zips
	@$(INSTALL) rust duckdb python azurite terraform azure-provider azure-packages
ifndef PACKAGES
	cargo build $(DEV_FLAGS) --bins
	scripts/package-azure "$(TARGET)/debug/{}" .tools/duckdb "$(TARGET)/azure-packages" --store
endif
	$(TEST_ENV) LAKEWRIGHT_PACKAGES="$(abspath $(or $(PACKAGES),$(TARGET)/azure-packages))" \
		cargo test $(DEV_FLAGS) --test clouds azure::

test-upgrade: ## Deploy release 0.1.0 to the emulator of AWS, and upgrade it in the middle of a run
	@$(INSTALL) rust duckdb python catalogs terraform aws-provider
	mkdir -p "$(FIRST_RELEASE)"
	git archive e2e819b | tar -x -C "$(FIRST_RELEASE)"
	cargo build $(CARGO_FLAGS) --manifest-path "$(FIRST_RELEASE)/Cargo.toml" --package lakewright-aws --target-dir "$(TARGET)"
	"$(FIRST_RELEASE)/scripts/package-aws" "$(TARGET)/debug/{}" .tools/duckdb "$(FIRST_RELEASE)/packages"
	cargo build $(DEV_FLAGS) --bins
	scripts/package-aws "$(TARGET)/debug/{}" .tools/duckdb "$(TARGET)/aws-packages"
	$(TEST_ENV) LAKEWRIGHT_FIRST_RELEASE="$(FIRST_RELEASE)" LAKEWRIGHT_PACKAGES="$(abspath $(TARGET))/aws-packages" \
		cargo test $(DEV_FLAGS) --test clouds upgrade::

package: ## Build the clouds' packages into dist/; ARCH=arm64 builds for Arm
	scripts/package $(ARCH)

deploy-aws: package ## Apply infra/aws/example to your AWS account
	@$(INSTALL) terraform
	$(TERRAFORM) -chdir=infra/aws/example init
	$(TERRAFORM) -chdir=infra/aws/example apply -var architecture=$(ARCH) $(ARGS)

deploy-azure: package ## Apply infra/azure/example to your Azure subscription, in LOCATION
	@$(INSTALL) terraform
	$(TERRAFORM) -chdir=infra/azure/example init
	ARM_SUBSCRIPTION_ID=$${ARM_SUBSCRIPTION_ID:-$$(az account show --query id --output tsv)} \
		$(TERRAFORM) -chdir=infra/azure/example apply $(if $(LOCATION),-var location=$(LOCATION)) $(ARGS)

soak: ## Run the simulation with 10,000 seeds
	@$(INSTALL) rust duckdb python
	$(TEST_ENV) LAKEWRIGHT_SEEDS=10000 cargo test $(CARGO_FLAGS) --release \
		--package lakewright --package lakewright-tests --features lakewright/clouds --test soak

bench: ## Run the benchmark; ARGS=--help lists its options
	@$(INSTALL) rust duckdb bench minio azurite postgresql
	$(if $(findstring --binary,$(ARGS))$(findstring --help,$(ARGS)),,$(MAKE) build wheel)
	PYTHONPATH=tests .tools/bench-venv/bin/python -m bench $(ARGS)

LOCK := $(UV) pip compile --universal --generate-hashes --no-header --no-annotate

lock: ## Write the tools' lock files again, after an edit in scripts/tools
	@$(INSTALL) uv
	$(LOCK) --python-version 3.11 scripts/tools/uv.in -o scripts/tools/uv.txt
	$(LOCK) --python-version 3.11 scripts/tools/test.in -o scripts/tools/test.txt
	$(LOCK) --python-version 3.11 scripts/tools/catalogs.in -o scripts/tools/catalogs.txt
	$(LOCK) --python-version 3.11 scripts/tools/engines.in -o scripts/tools/engines.txt
	$(LOCK) --python-version 3.11 scripts/tools/debezium.in -o scripts/tools/debezium.txt
	$(LOCK) --python-version 3.11 scripts/tools/python-tests.in -o scripts/tools/python-tests.txt
	$(LOCK) --python-version 3.11 scripts/tools/page-tests.in -o scripts/tools/page-tests.txt
	$(LOCK) --python-version 3.11 scripts/tools/maturin.in -o scripts/tools/maturin.txt
	$(LOCK) --python-version 3.12 scripts/tools/bench.in -o scripts/tools/bench.txt
	$(LOCK) --python-version 3.12 scripts/tools/bench-vectors.in -o scripts/tools/bench-vectors.txt
	$(LOCK) --python-version 3.11 scripts/tools/checkov.in -o scripts/tools/checkov.txt
	$(LOCK) --python-version 3.11 scripts/tools/package.in -o scripts/tools/package.txt
	$(LOCK) --python-version 3.11 scripts/tools/azure.in -o scripts/tools/azure.txt
	cd scripts/tools/asl && npm install --package-lock-only --ignore-scripts --loglevel error
	cd scripts/tools/azurite && npm install --package-lock-only --ignore-scripts --loglevel error
