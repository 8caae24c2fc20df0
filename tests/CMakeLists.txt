# The table of operation cases, which hfopt-bench shares.
add_library(hfopt_op_cases STATIC
  support/half_cases.cpp support/jet_cases.cpp support/mlp_cases.cpp support/op_cases.cpp support/operands.cpp
  support/recurrent_cases.cpp)
target_link_libraries(hfopt_op_cases PUBLIC hfopt::hfopt)
hfopt_set_flags(hfopt_op_cases)

hfopt_add_program(hfopt_tests hfopt-tests
  support/main.cpp support/ranks.cpp support/testing.cpp
  core/backend_test.cpp core/cross_check_test.cpp core/kernels_test.cpp core/ops_test.cpp core/reduce_test.cpp
  core/half_test.cpp core/scan_test.cpp core/softmax_test.cpp
  core/block_pool_test.cpp core/mlp_test.cpp core/selection_test.cpp core/transfer_test.cpp
  solver/cg_test.cpp solver/run_test.cpp solver/problem_test.cpp solver/stepper_test.cpp
  net/activation_test.cpp net/closed_loop_test.cpp net/curvature_test.cpp net/graph_test.cpp net/loss_test.cpp
  net/derivatives_test.cpp net/network_test.cpp net/recurrent_derivatives_test.cpp net/recurrent_test.cpp
  net/weight_decay_test.cpp net/first_order_test.cpp net/fused_test.cpp net/preconditioner_test.cpp
  net/random_graph_test.cpp net/random_problem.cpp net/sampling_test.cpp net/train_test.cpp
  net/budget_test.cpp net/precision_test.cpp net/ranks_test.cpp core/cpu_mlp_test.cpp
  plan/parts_test.cpp model/awkward_columns_test.cpp model/column_kind_test.cpp model/default_fit_test.cpp
  model/error_bars_test.cpp model/forecast_test.cpp model/identification_test.cpp model/model_test.cpp
  model/series_test.cpp model/weights_test.cpp
  io/array_file_test.cpp io/checkpoint_test.cpp io/model_file_test.cpp io/mutation_test.cpp io/table_file_test.cpp
  io/mapped_test.cpp cli/command_test.cpp cli/files_test.cpp cli/machine_test.cpp cli/released_test.cpp
  cli/saving_test.cpp cli/scaling_test.cpp cli/series_test.cpp cli/untidy_test.cpp
  cli/solve_test.cpp equation/expression_test.cpp equation/solve_test.cpp
  net/jacobian_test.cpp model/jacobian_test.cpp io/export_test.cpp)
target_link_libraries(hfopt_tests PRIVATE
  hfopt_op_cases hfopt_ranks doctest::doctest Eigen3::Eigen nlohmann_json::nlohmann_json ZLIB::ZLIB
  ${CMAKE_DL_LIBS})
# Tests check values, so they need not be fast, and compile in a third of the time in batches and barely optimised.
target_compile_options(hfopt_tests PRIVATE -Og ${hfopt_eigen_options})
set_target_properties(hfopt_tests hfopt_op_cases PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 24)
target_compile_definitions(hfopt_tests PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
add_dependencies(hfopt_tests hfopt_cli)
# It configures doctest before including it.
set_source_files_properties(support/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

if(HFOPT_WITH_CUDA)
  target_sources(hfopt_tests PRIVATE gpu/device_memory_test.cpp gpu/other_gpus_test.cpp)
  target_link_libraries(hfopt_tests PRIVATE CUDA::cudart_static)
endif()

function(hfopt_add_tests device name)
  add_test(NAME ${device}.${name} COMMAND hfopt_tests --device=${device} ${ARGN}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${device}.${name} PROPERTIES SKIP_RETURN_CODE 77 LABELS ${device})
endfunction()

foreach(device cpu gpu)
  foreach(folder core solver net equation plan model io cli)
    hfopt_add_tests(${device} ${folder} --source-file=*tests/${folder}/* --test-suite-exclude=data,slow,huge,mpirun)
  endforeach()
  foreach(suite data slow huge)
    hfopt_add_tests(${device} ${suite} --test-suite=${suite})
  endforeach()
endforeach()
hfopt_add_tests(gpu runtime --source-file=*tests/gpu/*)

add_test(NAME build.cuda_architectures COMMAND ${CMAKE_COMMAND} -P ${CMAKE_CURRENT_SOURCE_DIR}/package/cuda_architectures.cmake)
if(HFOPT_WITH_CUDA AND CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.4)
  # An old driver refuses every module that names this function.
  add_test(NAME build.old_driver COMMAND sh -c [[test "$(grep -l cudaGraphSetConditional gpu/*.cu*)" = gpu/loop_condition.cu]]
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endif()

if(HFOPT_WITH_MPI)
  foreach(device cpu gpu)
    hfopt_add_tests(${device} mpirun --test-suite=mpirun)
  endforeach()
  foreach(ranks 1 2 3)
    hfopt_add_ranks_test(cpu.ranks.${ranks} ${ranks} $<TARGET_FILE:hfopt_tests> --source-file=*ranks_test*)
  endforeach()
endif()
