hfopt_add_program(hfopt_bench hfopt-bench cg.cpp kernels.cpp main.cpp)
target_link_libraries(hfopt_bench PRIVATE hfopt_flags hfopt_op_cases nlohmann_json::nlohmann_json)

# These only show that the benchmarks run and validate. No test looks at a time.
add_test(NAME bench.cg COMMAND hfopt_bench cg --backend cpu --only tabular)
add_test(NAME bench.kernels COMMAND hfopt_bench kernels --backend cpu --only column_sum)
set_tests_properties(bench.cg PROPERTIES PASS_REGULAR_EXPRESSION "tabular +1024 +f32 +exact")
set_tests_properties(bench.kernels PROPERTIES PASS_REGULAR_EXPRESSION "column_sum +[0-9]+ x 10 ")
