# Every example exits with 0 only if its result is right, so each is also a test.
function(hfopt_add_example name)
  cmake_parse_arguments(PARSE_ARGV 1 example "" "IDX_RUN" "ARGUMENTS")
  hfopt_add_program(example_${name} ${name} ${name}.cpp)
  set_target_properties(example_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  if(example_IDX_RUN)
    add_test(NAME example.${name} COMMAND sh -c
      "test -d \"$HFOPT_DATA/mnist\" || exit 77; exec \"$0\" \"$HFOPT_DATA/mnist\" ${example_IDX_RUN}"
      $<TARGET_FILE:example_${name}>)
  else()
    add_test(NAME example.${name} COMMAND example_${name} ${example_ARGUMENTS})
  endif()
  set_tests_properties(example.${name} PROPERTIES SKIP_RETURN_CODE 77 LABELS example)
endfunction()

hfopt_add_example(xor)
hfopt_add_example(curve_fit)
hfopt_add_example(regression ARGUMENTS ${PROJECT_SOURCE_DIR}/data/concrete.csv)
hfopt_add_example(classifier IDX_RUN small)
hfopt_add_example(autoencoder IDX_RUN small)
hfopt_add_example(cross_check)
hfopt_add_example(kernels)
hfopt_add_example(integrator)
hfopt_add_example(long_lag ARGUMENTS order 20)
