# Fails a pull request that makes an allocator wrong, or costlier than on the base branch.
name: gate
on: pull_request
permissions:
  contents: read
jobs:
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run
  gate:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        allocator: [linear-scan, greedy, pbqp]
    env:
      ALLOCATOR: ${{ matrix.allocator }}
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
      - run: ./x gate --allocator "$ALLOCATOR" --baseline "$RUNNER_TEMP/base.json" --update-baseline
      - uses: actions/checkout@v4
        with:
          clean: false
      - run: ./x gate --allocator "$ALLOCATOR" --baseline "$RUNNER_TEMP/base.json" --junit gate.xml --markdown gate.md
      - if: ${{ !cancelled() && hashFiles('gate.md') != '' }}
        run: cat gate.md >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: gate-${{ matrix.allocator }}
          path: |
            gate.xml
            regproof-out
