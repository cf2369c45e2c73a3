# Gates a pull request on its benchmarks and its unit tests. Copy it to .github/workflows/.
# It needs a runner that has an NPU and tracepipe, and has not been run on one.
# ci/install.sh stands for your build, and ci/cases.py for your workload file (docs/bench.md).
name: performance
on: pull_request
concurrency: npu
jobs:
  gate:
    runs-on: [self-hosted, npu]
    env:
      PARENT: ${{ github.event.pull_request.base.sha }}
      PR: ${{ github.sha }}
    steps:
      - uses: actions/checkout@v4
        with: {fetch-depth: 0}
      - name: Measure the parent and the PR
        run: |
          measure() {
            git checkout --quiet "$2"
            ci/install.sh
            tracepipe bench ci/cases.py --backend inductor --repeat 3 --label "$1"
            pytest test --junitxml="ut/$1.xml" || true
            tracepipe ingest "ut/$1.xml" --label "$1"
          }
          measure parent "$PARENT"
          measure pr "$PR"
      - name: Gate
        run: |
          git show "$PARENT:tracepipe.toml" > policy.toml   # a PR cannot waive itself
          tracepipe gate parent pr --policy policy.toml -o gate.xml || true
          tracepipe gate parent pr --policy policy.toml --format markdown >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with: {name: gate, path: gate.xml}
