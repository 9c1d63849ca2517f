# Coverage, baselines and sign-offs.
causes:
  - name: baseline-missed
    title: worse than the baseline
    status: fail
    meaning: A metric is worse than in the `--baseline` run, by more than normal noise.
    confirm: >-
      It is still worse when you repeat the run. `shakedown compare` lists the drivers, firmware and settings that
      changed between the two runs.
    fix: >-
      Undo the changes since the baseline run one at a time, and retest after each. If nothing changed, check the part's
      cooling and links, and look for other load on it.

  - name: baseline-unmatched
    title: not comparable with the baseline
    status: incomplete
    meaning: The `--baseline` run has metrics that this run did not measure in the same way.
    confirm: The two runs differ in their checks, collectives, sizes, back end, or number of nodes or ranks.
    fix: >-
      Run with the baseline run's plan, on the same number of nodes. That plan is at the end of the baseline run's
      report.

  - name: baseline-changed
    title: changes since the baseline
    status: pass
    meaning: A driver, library, firmware version or setting has changed since the `--baseline` run.
    confirm: >-
      `shakedown compare` lists every change, with serial numbers.
    fix: If the change was intended and this run passes, you can use this run as the next baseline.

  - name: retest-needed
    title: retest needed
    status: incomplete
    meaning: In a sign-off, a part has not passed one of the first run's checks with settings as strict as that run's.
    confirm: The finding names the part and the check, and says why the latest retest does not count for it.
    fix: Run `shakedown run --retest` on the sign-off's folder, and join that run with the others.

  - name: retest-narrow
    title: not retested all together
    status: pass
    meaning: >-
      In a sign-off, every node has passed the collectives between nodes, but no run had all the nodes in one
      collective.
    confirm: The sweeps of `multi-node` list their nodes.
    fix: To measure the whole cluster, run `shakedown run --only multi-node` on all the nodes.

  - name: check-skipped
    title: check could not run
    status: incomplete
    meaning: You asked for a check by name, but the run lacks the nodes or GPUs that it needs.
    confirm: The check's line says what it needs.
    fix: Run on the nodes or GPUs that the check needs, or leave the check out of `--only` and the plan's checks.

  - name: coverage-short
    title: not everything was tested
    status: incomplete
    meaning: The run tested less than the plan or the flags ask for.
    confirm: Compare the plan's expect with result.json's coverage.
    fix: Test the rest, or correct the plan's expect.
