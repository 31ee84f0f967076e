shared_library('cuda', kwargs: sim_builds['11080'])
