PYTHON ?= python3
VENV := $(CURDIR)/.venv
READY := .venv/.ready
# Spark listens on loopback only, and its workers run the project's Python.
RUN = JAVA_HOME="$$("$(VENV)/bin/python" scripts/java_home.py)" && export JAVA_HOME && \
	PATH="$(VENV)/bin:$$PATH" PYSPARK_PYTHON="$(VENV)/bin/python" SPARK_LOCAL_IP=127.0.0.1 \
	env -u SPARK_HOME

.PHONY: demo test lint benchmark

demo: $(READY)
	@$(RUN) python scripts/demo_data.py out/demo/digits.parquet
	@$(RUN) spark-submit --conf spark.log.level=ERROR jobs/evaluate.py \
		--config conf/evaluate.yaml --run-id demo

test: $(READY)
	@$(RUN) pytest -q $(ARGS)

lint: $(READY)
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

benchmark: $(READY)
	@$(RUN) python -m benchmarks $(ARGS)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install -q -c constraints.txt -e ".[spark,test,lint]"
	touch $@
