# A GitHub Actions workflow that fails a pull request which is slower than the branch it merges into.
# Copy it to .github/workflows/, and change the three lines marked "yours".
#
# The runner needs CANN, torch_npu and tracepipe. It builds and runs the pull request's code, so in a public
# repository, require approval for workflows from forks.
#
# The job passes only on exit status 0. It fails on 1 (slower, or another check failed), on 2 (a side did not build
# or run) and also on 3 (the runs cannot tell). For 3, raise --max-repeats or use a quieter machine.
#
# A pull request can edit this workflow, and its edited copy is the one that runs, so it can turn this check off.
# List .github/ and tracepipe.toml in CODEOWNERS, and require the code owners' review.
name: performance
on: pull_request
permissions:
  contents: read
concurrency:
  group: performance-${{ github.ref }}
  cancel-in-progress: true
jobs:
  ab:
    # Give each NPU one runner, so that two jobs never share it.
    runs-on: self-hosted # yours
    timeout-minutes: 180
    env:
      BUILD: pip install --no-build-isolation --no-deps -e . # yours
      WORKLOAD: python train.py # yours
      # Outside the workspace, which each job wipes. A job that was cancelled then goes on where it stopped.
      TRACEPIPE_STORE: ${{ github.workspace }}/../tracepipe-store
    steps:
      # HEAD is the pull request merged into its target, so HEAD^ is the target.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
          submodules: recursive
          persist-credentials: false
      - name: Take the policy from the target, so that a waiver counts only once it is merged
        run: git show HEAD^:tracepipe.toml > "$RUNNER_TEMP/policy.toml" || echo "No policy, so the defaults apply."
      - name: Run both sides until the answer is clear
        run: |
          read -ra workload <<< "$WORKLOAD"
          tracepipe ab HEAD^ HEAD --build "$BUILD" --gate --policy "$RUNNER_TEMP/policy.toml" \
            -o "$GITHUB_STEP_SUMMARY" --format markdown -- "${workload[@]}"
        shell: bash
