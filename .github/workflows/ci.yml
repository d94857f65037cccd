name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    name: .ci/run, on the ROS 2 wheels
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    env:
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
    steps:
      - uses: actions/checkout@v4
      - name: Install Open3D's libraries
        run: sudo apt-get update && sudo apt-get install --yes libusb-1.0-0 libegl1 libgl1
      - run: .ci/run

  colcon:
    name: colcon test, on ${{ matrix.distro }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        distro: [humble, jazzy]
    steps:
      - uses: actions/checkout@v4
      - run: docker build --build-arg ROS_DISTRO=${{ matrix.distro }} --tag depth_sr_ros .
      - run: >-
          docker run --rm --shm-size=1g depth_sr_ros
          python -m colcon test --python-testing pytest --return-code-on-test-failure --event-handlers console_direct+
