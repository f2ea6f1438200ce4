title: FewVEX, Tables 3 and 4
# One model for each learner and benchmark, trained on these tasks, serves all of its columns.
training: {episode.ways: 4, episode.shots: 2}
columns:
  s_4way_1shot: {title: S 4-way 1-shot, data: fewvex_s, test: {episode.ways: 4, episode.shots: 1}}
  s_4way_4shot: {title: S 4-way 4-shot, data: fewvex_s, test: {episode.ways: 4, episode.shots: 4}}
  s_5way_2shot: {title: S 5-way 2-shot, data: fewvex_s, test: {episode.ways: 5, episode.shots: 2}}
  m_4way_2shot: {title: M 4-way 2-shot, data: fewvex_m, test: {episode.ways: 4, episode.shots: 2}}
# The paper's precision, recall, F1 and AUROC, column by column.
published:
  protonet: [[.02, .10, .03, null], [.02, .09, .03, null], [.02, .09, .03, null], [.02, .10, .03, null]]
  protonet_eod: [[.13, .47, .21, null], [.11, .58, .23, null], [.11, .35, .17, null], [.18, .46, .26, null]]
  contrast_proto: [[.54, .43, .47, .59], [.61, .59, .60, .89], [.49, .41, .44, .62], [.54, .46, .50, .85]]
  reptile: [[.48, .10, .15, .58], [.62, .44, .51, .67], [.39, .09, .14, .59], [.45, .17, .25, .57]]
  anil: [[.39, .19, .25, .56], [.54, .44, .50, .87], [.35, .13, .19, .61], [.39, .19, .26, .56]]
  reptile_hc: [[.35, .13, .20, .63], [.63, .65, .64, .98], [.34, .12, .18, .65], [.42, .23, .30, .88]]
  anil_hc: [[.40, .58, .50, .95], [.47, .59, .51, .98], [.38, .56, .46, .92], [.44, .56, .49, .97]]
