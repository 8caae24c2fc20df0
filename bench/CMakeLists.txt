hfopt_add_program(hfopt_bench hfopt-bench
  autoencoder.cpp cg.cpp cold_timer.cpp compare.cpp equations.cpp kernels.cpp main.cpp python.cpp race.cpp read.cpp rows.cpp
  runs.cpp surrogate.cpp tables.cpp)
target_link_libraries(hfopt_bench PRIVATE hfopt_flags hfopt_op_cases nlohmann_json::nlohmann_json)
set_target_properties(hfopt_bench PROPERTIES UNITY_BUILD ON)
target_compile_definitions(hfopt_bench PRIVATE HFOPT_WITH_CUDA=$<BOOL:${HFOPT_WITH_CUDA}>)
if(HFOPT_WITH_CUDA)
  target_link_libraries(hfopt_bench PRIVATE CUDA::cudart_static)
endif()

# These only show that the benchmarks run and validate. No test looks at a time.
add_test(NAME bench.cg COMMAND hfopt_bench cg --backend cpu --only tabular --scale 2)
add_test(NAME bench.kernels COMMAND hfopt_bench kernels --backend cpu --only column_sum)
add_test(NAME bench.replaces_results COMMAND sh -c
  "for run in 1 2; do \"$0\" cg --backend cpu --only tabular --json results.json || exit; done; grep tabular results.json"
  $<TARGET_FILE:hfopt_bench>)
add_test(NAME bench.compare COMMAND hfopt_bench compare --backend cpu --only tabular --peers manual,jax
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
add_test(NAME bench.surrogate COMMAND hfopt_bench surrogate --backend cpu --no-peer --runs 1 --goals 1e-3)
add_test(NAME bench.runs COMMAND hfopt_bench runs --backend cpu --only gelu --cg-steps 2)
add_test(NAME bench.tables COMMAND sh -c
  "test -e \"$HFOPT_DATA/splits\" || exit 77; exec \"$0\" tables --backend cpu --no-peer --only energy --runs 2"
  $<TARGET_FILE:hfopt_bench>)
add_test(NAME bench.series COMMAND sh -c
  "test -e \"$HFOPT_DATA/sequences\" || exit 77; exec python3 \"$0\" \"$1\" --no-peer --only airline --runs 1"
  ${CMAKE_CURRENT_SOURCE_DIR}/series.py $<TARGET_FILE:hfopt_cli>)
set_tests_properties(bench.series PROPERTIES SKIP_RETURN_CODE 77 PASS_REGULAR_EXPRESSION "airline +hfopt +2[0-2]\\.")
set_tests_properties(bench.surrogate PROPERTIES PASS_REGULAR_EXPRESSION "hfopt +0.001 +[0-9.]+ +[0-9]+ +[0-9]+ +0.000")
set_tests_properties(bench.runs PROPERTIES PASS_REGULAR_EXPRESSION "gelu +1024 +60 ")
set_tests_properties(bench.tables PROPERTIES SKIP_RETURN_CODE 77 PASS_REGULAR_EXPRESSION "energy +hfopt +2 +0.[1-4]")
set_tests_properties(bench.cg PROPERTIES PASS_REGULAR_EXPRESSION "tabular +2048 +f32 +exact")
set_tests_properties(bench.kernels PROPERTIES PASS_REGULAR_EXPRESSION "column_sum +[0-9]+ x 10 ")
set_tests_properties(bench.compare PROPERTIES ENVIRONMENT HFOPT_PYTHON=false
  PASS_REGULAR_EXPRESSION "tabular +exact +[0-9.]+ +failed +failed +- +[0-9.]+ +[0-9]+%")
