# The default for reptile and reptile_hc. The paper's 15 steps at 0.015 are tried first.
train.lr: [2.0e-4, 5.0e-5, 1.0e-4, 4.0e-4]
learner.inner_steps: [15, 5, 10]
learner.inner_lr: [0.015, 0.005, 0.05]
learner.background_threshold: [null, 0.5, 0.7, 0.9]
episode.train_rho: [3.0, 1.0, 2.0, 4.0]

episode.train_sampler: soft
