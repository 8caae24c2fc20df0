# The start of MPI, which the tests and the benchmarks share.
add_library(hfopt_ranks STATIC ranks.cpp)
target_link_libraries(hfopt_ranks PUBLIC hfopt::hfopt PRIVATE $<TARGET_NAME_IF_EXISTS:hfopt_mpi>)
target_compile_definitions(hfopt_ranks PRIVATE HFOPT_WITH_MPI=$<BOOL:${HFOPT_WITH_MPI}>)
hfopt_set_flags(hfopt_ranks)

# The flag parser and the backend's and solver's flags, which hfopt-bench shares.
add_library(hfopt_flags STATIC backend_flags.cpp flags.cpp solver_flags.cpp)
target_link_libraries(hfopt_flags PUBLIC hfopt_ranks fmt::fmt PRIVATE Boost::program_options)
hfopt_set_flags(hfopt_flags)

hfopt_add_program(hfopt_cli hfopt
  main.cpp output.cpp progress.cpp reading_flags.cpp run_flags.cpp saving.cpp signals.cpp solve.cpp
  train.cpp train_flags.cpp use_model.cpp)
target_link_libraries(hfopt_cli PRIVATE hfopt_flags nlohmann_json::nlohmann_json)
set_target_properties(hfopt_flags hfopt_cli PROPERTIES UNITY_BUILD ON)
