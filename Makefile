# Each target installs what it needs into an environment of its own under .venv.
#   make test BLENDER=5.2                       another Blender: 4.2, 4.5 or 5.2
#   make test ARGS="tests/core -k limits"       arguments for the tool behind the target

PYTHON ?= python3
WORKERS ?= 2
# The long-term release, but for the benchmarks: Momentum needs a newer Python than it has.
BLENDER ?= $(shell $(PYTHON) tools/environment.py --prefer $(if $(filter bench,$(MAKECMDGOALS)),5.2,4.5))
BLENDER := $(BLENDER)
ENV := .venv/$(BLENDER)
INSTALL := $(PYTHON) tools/environment.py

.PHONY: demo test extension bench lint

demo:
	@$(INSTALL) $(ENV) blender --blender "$(BLENDER)"
	$(ENV)/bin/tether demo -o demo $(ARGS)

test:
	@$(INSTALL) $(ENV) test --blender "$(BLENDER)"
	$(ENV)/bin/python -m pytest -n $(WORKERS) --dist worksteal $(ARGS)

extension:
	@$(INSTALL) $(ENV) blender --blender "$(BLENDER)"
	$(ENV)/bin/python tools/build_extension.py $(ARGS)

bench:
	@$(INSTALL) $(ENV) bench --blender "$(BLENDER)"
	$(ENV)/bin/python -m benchmarks $(ARGS)

lint:
	@$(INSTALL) .venv/lint lint
	.venv/lint/bin/ruff check .
	.venv/lint/bin/ruff format --check .
	.venv/lint/bin/mypy
