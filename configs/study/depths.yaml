# The depths on either side of the study's own column, for the models that were trained on intervals.
extends: columns.yaml
benchmarks:
  - {task: interval, name: interval deep 2, sampler: deep, hops: 2, facts: ordered,
     prompt: terse, reply: lines, max_tokens: 56}
  - {task: interval, name: interval deep 4, sampler: deep, hops: 4, facts: ordered,
     prompt: terse, reply: lines, max_tokens: 76}
