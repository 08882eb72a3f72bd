# make demo: a real pair through the real node.  make test: lint, types and tests.
# A sourced ROS 2 needs its own Python. Otherwise .python-version's comes first, if it is installed.
WANTED := python$(shell cat .python-version)
PYTHON ?= $(if $(ROS_DISTRO),python3,$(shell $(WANTED) -V >/dev/null 2>&1 && echo $(WANTED) || echo python3))
# Not a pin, since Python 3.10's builds end at 2.14.
TORCH ?= torch<2.17
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check
ROS_WHEELS = '$(1)-rclpy[fastrtps]' $(1)-sensor-msgs $(1)-stereo-msgs $(1)-diagnostic-msgs
NETWORK_TESTS := test/backends test/training
export HF_HUB_DISABLE_TELEMETRY := 1
export ORT_DISABLE_TELEMETRY := 1
unexport _ROS_WHEELS_BOOTSTRAP_COMPLETE

.PHONY: demo test lint test-core test-network test-host test-ros test-kilted test-gpu paper

demo: .venv/installed
	$(BIN)/linstereo demo

# Two parts run at a time, each with one thread and its own DDS domain. The shortest goes last.
test: lint
	OMP_NUM_THREADS=1 $(MAKE) --jobs 2 --output-sync --keep-going test-ros test-core

test-core: test-network test-host

test-network: .venv/installed-for-tests
	ROS_DOMAIN_ID=88 $(BIN)/python -m pytest $(NETWORK_TESTS)

test-host: .venv/installed-for-tests
	ROS_DOMAIN_ID=89 $(BIN)/python -m pytest $(addprefix --ignore ,test/ros $(NETWORK_TESTS))

test-ros: .venv/installed-for-tests
	$(BIN)/python -m pytest test/ros
	$(if $(ROS_DISTRO),,$(MAKE) test-kilted)

# For a computer with a CUDA GPU. Without one the tests would only skip, so it stops first.
test-gpu: .venv/installed-paper
	$(BIN)/python -c 'import sys, torch; torch.cuda.is_available() or sys.exit("torch finds no CUDA GPU: see linstereo doctor")'
	$(PIP) -e '.[test]'
	$(BIN)/python -m pytest -m gpu
	$(BIN)/linstereo doctor
	$(BIN)/linstereo benchmark

lint: .venv/installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

paper: .venv/installed-paper

test-kilted: .venv-kilted/installed
	.venv-kilted/bin/python -m pytest test/ros

# With ROS 2 sourced, the environment sees the system's packages; without, it gets the ROS wheels.
.venv/installed: setup.py
	$(PYTHON) -m venv $(if $(ROS_DISTRO),--system-site-packages) .venv
	$(BIN)/python -c 'import torch' 2>/dev/null || $(PIP) '$(TORCH)'
	$(PIP) -e '.[demo]'
	$(BIN)/python -c 'import rclpy' 2>/dev/null || $(PIP) $(call ROS_WHEELS,ros-jazzy)
	touch $@

.venv/installed-paper: .venv/installed requirements-paper.txt
	$(PIP) -e '.[paper]'
	$(PIP) --no-deps --ignore-requires-python -r requirements-paper.txt
	touch $@

.venv/installed-for-tests: .venv/installed-paper
	$(PIP) -e '.[test,fuse]' 'tensorrt-rtx==1.7.1.116; platform_machine == "x86_64"'
	touch $@

# Kilted's wheels, in front of .venv's other packages.
.venv-kilted/installed: .venv/installed-for-tests
	$(PYTHON) -m venv .venv-kilted
	.venv-kilted/bin/pip install --quiet --disable-pip-version-check $(call ROS_WHEELS,ros)
	$(BIN)/python -c 'import site; print(site.getsitepackages()[0])' \
		> "$$(.venv-kilted/bin/python -c 'import site; print(site.getsitepackages()[0])')/shared.pth"
	touch $@
