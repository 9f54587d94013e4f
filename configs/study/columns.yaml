# What every model of the study is asked, from near its training to far. Each max_tokens is a little over the
# longest reference reply. docs/study.md says how to fill data/.
engine: transformers
dtype: float32
batch_size: 50
limit: 50
benchmarks:
  # The trained task, and longer inputs
  - {<<: &numbered {numbered: true, prompt: terse, reply: lines}, task: dfa, name: dfa 4, states: 4, length: 4, max_tokens: 28, limit: 100}
  - {<<: *numbered, task: dfa, name: dfa 16, states: 4, length: 16, max_tokens: 96}
  - {<<: *numbered, task: dfa, name: dfa 64, states: 4, length: 64, max_tokens: 384, limit: 100}
  - {<<: *numbered, task: dfa, name: dfa 96, states: 4, length: 96, max_tokens: 576, limit: 20}
  - {<<: *numbered, task: dfa, name: dfa 128, states: 4, length: 128, max_tokens: 798, limit: 20}
  # Other DFAs
  - {<<: *numbered, task: dfa, name: six states 16, states: 6, length: 16, max_tokens: 96}
  - {task: dfa, name: unnumbered 8, states: 4, length: 8, prompt: terse, reply: lines, max_tokens: 46}
  - {task: dfa, name: unnumbered 16, states: 4, length: 16, prompt: terse, reply: lines, max_tokens: 72}
  # Other families, at the length that the warm start taught and beyond
  - {<<: *numbered, task: transducer, name: transducer 4, states: 4, length: 4, max_tokens: 44}
  - {<<: *numbered, task: transducer, name: transducer 8, states: 4, length: 8, max_tokens: 80}
  - {<<: *numbered, task: semiautomaton, name: counter 4, machine: counter, length: 4, max_tokens: 38}
  - {<<: *numbered, task: semiautomaton, name: counter 16, machine: counter, length: 16, max_tokens: 130}
  # From here on, likelihoods: of a reference proof, of the right option, and of plain text
  - {<<: *numbered, task: dfa, name: story proof, states: 4, length: 8, prompt: story, scoring: reference, limit: 30}
  - {task: interval, name: interval proof, sampler: deep, hops: 3, facts: ordered, proof: walk, prompt: terse, reply: lines,
     scoring: reference, limit: 30}
  - {benchmark: bbh, name: BBH state, path: data/bbh, groups: [navigate, tracking_shuffled_objects_three_objects, web_of_lies],
     by_group: false, scoring: likelihood, limit: 120}
  - {benchmark: bbh, name: BBH time, path: data/bbh, groups: [date_understanding, temporal_sequences],
     by_group: false, scoring: likelihood, limit: 80}
  - {benchmark: text, name: news, path: data/news.txt, passage: 1000}
