PYTHON ?= python3
READY := .venv/.ready
# Runs a command in the environment $(1). Spark listens on loopback only.
IN = JAVA_HOME="$$(.venv/bin/python scripts/java_home.py)" && export JAVA_HOME && \
	PATH="$(CURDIR)/$(1)/bin:$$PATH" PYSPARK_PYTHON="$(CURDIR)/$(1)/bin/python" \
	SPARK_LOCAL_IP=127.0.0.1 env -u SPARK_HOME
RUN = $(call IN,.venv)
# A small query keeps one core busy, so two processes each share a session among their tests.
WORKERS ?= 2
IN_PARALLEL = OMP_NUM_THREADS=1 pytest -q -n $(WORKERS) --dist loadfile
STORAGE = -m runtime tests/runs tests/sources/test_one_input.py
DRIVERS = tests/system/test_drivers.py
PLATFORMS = tests/system/test_platforms.py
# With SHORT=1, the other runtimes repeat only a few tests each. The local Spark always runs all.
ELSEWHERE = $(if $(SHORT),-m smoke) $(ARGS)
# The longest go first.
SUITES = test-thorough test-quick-and-storage test-system test-delta test-s3 test-connect \
	test-spark35 test-iceberg test-cluster test-hdfs test-codegen
INSTALL = .venv/bin/python -m pip install -q -c constraints.txt -e

.PHONY: demo test test-thorough test-storage test-quick-and-storage lint package benchmark
.PHONY: test-codegen test-connect test-spark35 test-cluster test-delta test-system
.PHONY: test-iceberg test-s3 test-hdfs test-all

# The demo is always the first run of its dataset, so its drop gate has nothing to compare with.
demo: $(READY)
	@$(RUN) python scripts/demo_data.py out/demo/digits.parquet
	@$(RUN) spark-submit --conf spark.log.level=ERROR jobs/evaluate.py \
		--config conf/evaluate.yaml --run-id demo --new-baseline --report out/demo/report.html

test: $(READY)
	@$(RUN) $(IN_PARALLEL) --suite quick $(ARGS)

test-thorough test-storage: $(READY)
	@$(RUN) $(IN_PARALLEL) --suite $(@:test-%=%) $(ARGS)

# These two share one JVM in `test-all`, because it gets faster the longer it runs.
test-quick-and-storage: $(READY)
	@$(RUN) $(IN_PARALLEL) --suite quick --suite storage $(ARGS)

# Two suites at a time keep two cores busy, and each warms up only one JVM.
test-all:
	$(MAKE) -j 2 --output-sync .venv/.system .venv/axe .venv-spark35/.ready .venv-delta/.ready
	$(MAKE) -j 2 --output-sync --keep-going WORKERS=0 $(SUITES) lint

lint: $(READY)
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

package: $(READY)
	.venv/bin/python scripts/package.py dist

benchmark: $(READY)
	$(INSTALL) ".[benchmark]"
	@$(RUN) python -m benchmarks $(ARGS)

# Compiling doubles the time of a small query, so this takes the tests of the generated SQL.
test-codegen: $(READY)
	@$(RUN) $(IN_PARALLEL) --codegen -m runtime tests/labels $(ELSEWHERE)

test-connect: .venv/.system
	@$(RUN) OMP_NUM_THREADS=1 pytest -q -m runtime --runtime connect --ansi false $(ELSEWHERE)

test-spark35: $(READY) .venv-spark35/.ready
	@$(call IN,.venv-spark35) $(IN_PARALLEL) -m runtime $(ELSEWHERE)

test-cluster: .venv/.system
	@$(RUN) pytest -q --runtime cluster tests/system/test_executors.py $(ELSEWHERE)

test-delta: $(READY) .venv-delta/.ready
	@$(call IN,.venv-delta) pytest -q --runtime delta $(STORAGE) $(DRIVERS) $(PLATFORMS) $(ELSEWHERE)

# Each starts its own catalog or servers on loopback, and takes their jars from Maven.
test-iceberg test-s3: $(READY) .venv-spark35/.ready
	@$(call IN,.venv-spark35) pytest -q --runtime $(@:test-%=%) $(STORAGE) $(DRIVERS) $(PLATFORMS) $(ELSEWHERE)

# HDFS and YARN.
test-hdfs: $(READY) .venv-spark35/.ready
	@$(call IN,.venv-spark35) pytest -q --runtime hdfs $(STORAGE) $(PLATFORMS) $(ELSEWHERE)

# The browser test needs `chromium` and `npm` on the PATH.
test-system: .venv/.system .venv/axe
	@$(RUN) pytest -q tests/system --ignore tests/system/test_executors.py $(ARGS)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) ".[spark,plot,test,lint]"
	touch $@

.venv/.system: $(READY)
	$(INSTALL) ".[system-test]"
	touch $@

.venv/axe: $(READY)
	npm install --silent --ignore-scripts --prefix $@ axe-core@4.10.3
	touch $@

.venv-%/.ready: pyproject.toml tests/runtimes/%.txt
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/python -m pip install -q -r tests/runtimes/$*.txt -e ".[plot]"
	touch $@
