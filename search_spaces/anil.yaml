# The default for anil and anil_hc. The paper's inner loop is 15 steps at 0.015.
train.lr: [2.0e-4, 5.0e-5, 1.0e-4, 4.0e-4]
learner.inner_steps: [15, 5, 30]
learner.inner_lr: [0.1, 0.015, 0.05, 0.3]
learner.background_threshold: [0.7, null, 0.5, 0.85]
episode.train_rho: [3.0, 1.0, 2.0, 4.0]

episode.train_sampler: soft
