# What every model of the study is asked. Each max_tokens is a little over the longest reference reply.
engine: transformers
dtype: float32  # Parts from different machines can then be compared.
batch_size: 64
limit: 200
benchmarks:
  - {task: dfa, name: dfa 4, states: 4, length: 4, prompt: terse, reply: lines, max_tokens: 24}
  - {task: dfa, name: dfa 6, states: 4, length: 6, prompt: terse, reply: lines, max_tokens: 32}
  - {task: dfa, name: dfa 7, states: 4, length: 7, prompt: terse, reply: lines, max_tokens: 36}
  - {task: dfa, name: dfa 8, states: 4, length: 8, prompt: terse, reply: lines, max_tokens: 40}
  - {task: dfa, name: dfa 10, states: 4, length: 10, prompt: terse, reply: lines, max_tokens: 48}
  - {task: dfa, name: six states 6, states: 6, length: 6, prompt: terse, reply: lines, max_tokens: 32}
  - {task: transducer, name: transducer 4, states: 4, length: 4, prompt: terse, reply: lines, max_tokens: 40}
  - {task: transducer, name: transducer 6, states: 4, length: 6, prompt: terse, reply: lines, max_tokens: 56}
  - {task: nfa, name: nfa 3, states: 4, length: 3, epsilon: 0, prompt: terse, reply: lines, max_tokens: 36}
  - {task: pushdown, name: pushdown 7, length: 7, kinds: 4, depth: 3, prompt: terse, reply: lines, max_tokens: 40}
  - {task: semiautomaton, name: counter 6, machine: counter, length: 6, prompt: terse, reply: lines, max_tokens: 40}
  - {task: interval, name: interval table, difficulty: 10, hops: 2, question: which, facts: ordered,
     prompt: terse, reply: lines, max_tokens: 20}
  - {task: interval, name: interval deep 3, sampler: deep, hops: 3, facts: ordered,
     prompt: terse, reply: lines, max_tokens: 56}
  - {benchmark: tram, name: TRAM, path: data/tram, groups: [duration, frequency], by_group: false, shots: 0,
     max_tokens: 8, limit: 100}
  - {benchmark: bbh, name: BBH objects, path: data/bbh, groups: [tracking_shuffled_objects_three_objects],
     by_group: false, style: direct, max_tokens: 8, limit: 100}
