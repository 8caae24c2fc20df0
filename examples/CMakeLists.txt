# Every example exits with 0 only if its result is right, so each is also a test.
# With DATA, the test is a small run on that path under HFOPT_DATA.
function(hfopt_add_example name)
  cmake_parse_arguments(PARSE_ARGV 1 example "" "DATA" "ARGUMENTS")
  hfopt_add_program(example_${name} ${name} ${name}.cpp)
  set_target_properties(example_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} UNITY_BUILD OFF)
  if(example_DATA)
    add_test(NAME example.${name} COMMAND sh -c
      "test -e \"$HFOPT_DATA/${example_DATA}\" || exit 77; exec \"$0\" \"$HFOPT_DATA/${example_DATA}\" small"
      $<TARGET_FILE:example_${name}>)
  else()
    add_test(NAME example.${name} COMMAND example_${name} ${example_ARGUMENTS})
  endif()
  set_tests_properties(example.${name} PROPERTIES SKIP_RETURN_CODE 77 LABELS example)
endfunction()

hfopt_add_example(xor)
hfopt_add_example(curve_fit)
hfopt_add_example(regression ARGUMENTS ${PROJECT_SOURCE_DIR}/data/concrete.csv)
hfopt_add_example(classifier DATA mnist)
hfopt_add_example(autoencoder DATA mnist)
hfopt_add_example(cross_check)
hfopt_add_example(kernels)
hfopt_add_example(integrator)
hfopt_add_example(long_lag ARGUMENTS order 20)
hfopt_add_example(silverbox DATA sequences/silverbox_SNLS80mV.csv)
hfopt_add_example(chorales DATA sequences/jsb-chorales-quarter.json)
target_link_libraries(example_chorales PRIVATE nlohmann_json::nlohmann_json)
