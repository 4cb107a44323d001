# make shards [CORPUS=dir OUT=dir-or-url RECIPE=name FIELDS=a,b]    with no CORPUS, a demo corpus is spoken first
# make test | test-slow | lint | bench
# make docs    write docs/reference from the code, and build the manual as a site in build/site
# make trainers [CORPUS=LJSpeech-1.1]    compare with the code of Piper, F5-TTS and XTTS, in an environment of its own
# make coqui [CORPUS=LJSpeech-1.1]    the same for Coqui's VITS
# make cuda [DEVICE=cpu:0]    the GPU tests and benchmarks, offline, in the environment of $(PYTHON); cpu:0 rehearses them

PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
PYTEST := $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal
TRAINERS := .venv/trainers
SITE := build/site
DEVICE ?= cuda:0

DEMO := data/demo
OUT ?= $(if $(value CORPUS),out,data/demo-shards)
FIELDS ?= $(if $(RECIPE),,audio,tokens,mel,mulaw,prior)

# Paths reach the shell as variables, so that spaces, quotes and dollar signs in them stay text.
literal = $(if $(filter file,$(origin $1)),$($1),$(value $1))
export SHARDS_CORPUS := $(or $(value CORPUS),$(DEMO))
export SHARDS_OUT := $(call literal,OUT)
export SHARDS_RECIPE := $(or $(value RECIPE),vits)
export SHARDS_FIELDS := $(call literal,FIELDS)
unexport CORPUS OUT RECIPE FIELDS
unexport PYTHONDONTWRITEBYTECODE  # Or each of the tests' many processes would compile the package again.

.PHONY: shards test test-slow lint docs bench cuda trainers coqui

shards: $(INSTALLED) $(if $(value CORPUS),,$(DEMO)/metadata.jsonl)
	@$(BIN)/python -m shardtts.pack "$$SHARDS_CORPUS" "$$SHARDS_OUT" --recipe "$$SHARDS_RECIPE" \
		$${SHARDS_FIELDS:+--fields "$$SHARDS_FIELDS"}
	@$(if $(value CORPUS),:,$(BIN)/python examples/stream_epoch.py "$$SHARDS_OUT")
	@$(BIN)/python -c 'import os, shlex; print("\nnext: $(BIN)/shardtts show", shlex.quote(os.environ["SHARDS_OUT"]))'
	@$(if $(value CORPUS),:,echo "then: make shards CORPUS=path/to/LJSpeech-1.1")

test: $(INSTALLED)-dev
	$(PYTEST) -m "not slow"

test-slow: $(INSTALLED)-dev
	$(PYTEST) -m slow

lint: $(INSTALLED)-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# From nothing each time, as Sphinx would not check the links of a page that it had built before.
docs: $(INSTALLED)-dev
	$(BIN)/python -m manual
	@rm -rf $(SITE)
	$(BIN)/python -m sphinx --conf-dir manual --fail-on-warning --quiet . $(SITE)
	@echo "open $(SITE)/index.html"

bench: $(INSTALLED)-dev
	for name in pack compressed load batches sequences scale editing exports listings remote blocks latents feed report segment score defects review; do $(BIN)/python -m benchmarks.$$name || exit; done

cuda:
	HF_HUB_OFFLINE=1 $(PYTHON) -m benchmarks.cuda --device $(DEVICE) --tests

trainers: $(TRAINERS)/.installed $(if $(value CORPUS),,$(DEMO)/metadata.jsonl)
	$(TRAINERS)/bin/python examples/trainers/check_batches.py "$$SHARDS_CORPUS"
	$(TRAINERS)/bin/python examples/trainers/check_exports.py "$$SHARDS_CORPUS"
	data="$${SHARDTTS_TEST_DATA:-../shared}" && $(TRAINERS)/bin/python examples/trainers/check_ids.py \
		"$$data/corpora/ljspeech_full/metadata.csv" "$$data/configs/piper_en_US-ljspeech-medium.onnx.json"

coqui: $(TRAINERS)/.installed $(if $(value CORPUS),,$(DEMO)/metadata.jsonl)
	TRAINER_TELEMETRY=0 $(TRAINERS)/bin/python examples/check_coqui.py "$$SHARDS_CORPUS"

# It sees the packages of .venv after its own, so torch is not installed twice. Three trainers get only what is run.
$(TRAINERS)/.installed: | $(INSTALLED)
	$(BIN)/python -m venv $(TRAINERS)
	$(BIN)/python -c 'import site; print(f"import site; site.addsitedir({site.getsitepackages()[0]!r})")' \
		> "$$($(TRAINERS)/bin/python -c 'import site; print(site.getsitepackages()[0])')/outer.pth"
	$(TRAINERS)/bin/python -m pip install --quiet 'coqui-tts[codec]==0.28.0' 'transformers<5' 'piper-tts[train]==1.8.0' \
		accelerate 'datasets<5' ema_pytorch gdown hydra-colorlog hydra-core torchdiffeq vocos wandb wget x_transformers
	$(TRAINERS)/bin/python -m pip install --quiet --no-deps f5-tts==1.1.22 matcha-tts==0.0.7.0 styletts2==0.1.6
	@touch $@

$(DEMO)/metadata.jsonl: | $(INSTALLED)
	@rm -rf $(DEMO)
	@$(BIN)/python -m shardtts demo $(DEMO)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "shardtts needs Python 3.11 or newer; set PYTHON=")'
	$(PYTHON) -m venv .venv

$(INSTALLED): setup.cfg | $(BIN)/pip
	@echo "Installing into .venv. With torch, that takes a few minutes the first time."
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

$(INSTALLED)-dev: setup.cfg | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	@touch $@ $(INSTALLED)
