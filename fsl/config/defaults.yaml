# Defaults that depend on the data, the learner or the preset. A rule applies when all of its
# `when` lists hold the run's choice. Later rules win, and the user's own values win over all.

- when:
    learner: &fewvex [protonet, protonet_eod, contrast_proto, anil, anil_hc, reptile, reptile_hc]
  set: {data.name: sample_pages}
- when: {data: [sample, sample_pages]}
  set: {preset: quick}

# Protocols
- when: {data: [few_nerd_inter, few_nerd_intra]}
  set: {episode.train_tasks: 20000}
- when: {data: [few_nerd_inter], learner: [maml_proto]}
  set: {learner.detector_steps: 3}
- when: {data: [files, cord, cord_r, funsd]}
  set: {episode.sampler: soft, episode.ways: null}
- when: {data: [cord, cord_r, funsd, fewvex_s, fewvex_m, fewvex_ocr]}
  set: {encoder.window: 512}
- when: {data: [fewvex_s, fewvex_m, fewvex_ocr]}
  set:
    data.hold_out: false
    episode.sampler: soft
    episode.ways: 4
    episode.train_tasks: 3000
    eval.merge_adjacent: true
- when: {data: [sample_pages]}
  set: {episode.sampler: soft, episode.ways: 4, episode.query_shots: 2, encoder.window: 512}

# The FewVEX paper gives Adam, but neither its rate, its batch nor the number of steps.
- when: {learner: *fewvex}
  set: {train.lr: 2.0e-4, train.warmup: 0.1, train.weight_decay: 0.0}
- when: {learner: [protonet, protonet_eod]}
  set: {search: protonet}
- when: {learner: [contrast_proto]}
  set: {search: contrast_proto}
- when: {learner: [anil, anil_hc]}
  set: {search: anil}
- when: {learner: [reptile, reptile_hc]}
  set: {search: reptile}

# The authors' settings. The classes' own defaults hold the rest.
- when: {preset: [paper, release]}
  set: {encoder.name: bert}
- when: {preset: [paper, release], learner: [maml_proto]}
  set: {search: paper}
- when: {preset: [release], learner: [maml_proto]}
  set: {train.steps: 5000, learner.typer_lr: 1.0e-4}

# Real data on a small machine
- when: {preset: [small]}
  set: {eval.episodes: 500, eval.validation_episodes: 40}
- when: {preset: [small], learner: [maml_proto]}
  set:
    train.warm_start_steps: 500
    train.warm_start_batch: 4
    train.warm_start_lr: 2.5e-4
    train.steps: 8
    train.batch: 4
    train.validate_every: 4
- when: {preset: [small], learner: *fewvex}
  set: {train.steps: 250, train.batch: 1}

# Chosen on fewvex_s's validation types, with MiniLM. At the paper's rate the head hardly moves.
- when: {preset: [small, quick], learner: [anil]}
  set: {learner.inner_lr: 0.1, learner.background_threshold: 0.85}
- when: {preset: [small, quick], learner: [anil_hc]}
  set: {learner.inner_lr: 0.1, learner.background_threshold: 0.7}

# The FewVEX benchmarks fix the number of test tasks.
- when: {data: [fewvex_s, fewvex_ocr]}
  set: {eval.episodes: 128}
- when: {data: [fewvex_m]}
  set: {eval.episodes: 256, episode.shots: 2}

# A first look, in minutes
- when: {preset: [quick]}
  set:
    train.steps: 4
    train.batch: 2
    train.validate_every: 2
    eval.episodes: 20
    eval.validation_episodes: 6
    tune.trials: 4
- when: {preset: [quick], learner: *fewvex}
  set: {train.steps: 60, train.batch: 1, train.validate_every: 30, eval.validation_episodes: 20}
- when: {preset: [quick], learner: [reptile, reptile_hc]}
  set: {train.steps: 8, train.validate_every: 8, eval.episodes: 10, eval.validation_episodes: 4}
- when: {preset: [quick], learner: [maml_proto]}
  set: {train.warm_start_steps: 50, train.warm_start_lr: 3.0e-4, learner.detector_steps: 3}
